"""Lasting shells."""

import os
from collections.abc import Mapping
from typing import Any, Literal, overload

from hutch import _native
from hutch._encoding import encode_name, encode_path, encode_user, encode_variables
from hutch._handles import Named, SandboxCalls
from hutch._native import DEFAULT_OUTPUT_LIMIT
from hutch._references import keep_variables, kept_variables
from hutch._run import CompletedProcess, complete, encode_run_options
from hutch._steps import Steps, brief, waits
from hutch._types import StrPath


class Shell(Named[_native.Shell]):
    """A shell that keeps its directory, variables and functions from one command to the next.

    Every method is thread-safe, and the commands of all threads and processes take turns. If the
    shell has gone, as after a restart of the sandbox, the next command starts a new one.
    """

    def __init__(self, sandbox: SandboxCalls, native: _native.Shell) -> None:
        super().__init__(sandbox, native)
        # A pickle that outlives the shell must not start the next as another user.
        self._env, *self._options = native.options()
        #: In a pickle, this stands for `_env`.
        self._env_key = ""

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        if self._env:
            key = keep_variables(self._sandbox._native, self._env)
            state.update(_env={}, _env_key=key)
        return state

    @overload
    def run(
        self,
        command: str,
        *,
        input: str | bytes | None = ...,
        timeout: float | None = ...,
        check: bool = ...,
        text: Literal[True] = ...,
        merge_output: bool = ...,
        output_limit: int = ...,
    ) -> CompletedProcess[str]: ...

    @overload
    def run(
        self,
        command: str,
        *,
        input: str | bytes | None = ...,
        timeout: float | None = ...,
        check: bool = ...,
        text: Literal[False],
        merge_output: bool = ...,
        output_limit: int = ...,
    ) -> CompletedProcess[bytes]: ...

    @waits
    def run(
        self,
        command: str,
        *,
        input: str | bytes | None = None,
        timeout: float | None = None,
        check: bool = False,
        text: bool = True,
        merge_output: bool = False,
        output_limit: int = DEFAULT_OUTPUT_LIMIT,
    ) -> Steps[CompletedProcess[Any]]:
        """As `Sandbox.run`. The timeout includes the wait for other callers' commands.

        A timeout or an interrupt kills all that the command started, and leaves the shell as it
        was before the command.
        """
        options = encode_run_options(input, timeout, merge_output, output_limit)
        pending = self._native.begin_run(os.fsencode(command), *options)
        return (yield from complete(pending, command, timeout, check=check, text=text))

    @brief
    def directory(self) -> str:
        """Where the last command left it. Raises hutch.Error."""
        return self._native.directory()

    @brief
    def remove(self) -> None:
        """Ends the shell, and all that it started. Raises hutch.Error."""
        self._native.remove()

    def _find(self) -> _native.Shell:
        sandbox = self._sandbox._native
        env = kept_variables(sandbox, self._env_key) if self._env_key else {}
        return sandbox.shell(encode_name(self.name), env, *self._options)


class Shells(SandboxCalls):
    @brief
    def shell(
        self,
        name: str = "default",
        *,
        env: Mapping[str, str] | None = None,
        cwd: StrPath | None = None,
        user: str | int | None = None,
        program: StrPath | None = None,
    ) -> Shell:
        """Finds the lasting shell of this name, or starts it.

        The other arguments say how it starts. `program` is by default bash, or sh if there is no
        bash. Raises hutch.Error, also if any is given and the shell was started with others.
        """
        variables, owner = encode_variables(env), encode_user(user)
        directory, path = encode_path(cwd), encode_path(program)
        return Shell(self, self._native.shell(encode_name(name), variables, directory, owner, path))

    @brief
    def shells(self) -> list[Shell]:
        """Sorted by name. Raises hutch.Error."""
        return [Shell(self, native) for native in self._native.shells()]
