"""Commands that run to their end, and return their output."""

import subprocess
from collections.abc import Mapping
from datetime import timedelta
from typing import Any, AnyStr, Literal, overload

from hutch import _native
from hutch._encoding import (
    encode_command,
    encode_input,
    encode_path,
    encode_user,
    encode_variables,
    to_count,
    to_timeout,
)
from hutch._handles import SandboxCalls
from hutch._native import DEFAULT_OUTPUT_LIMIT
from hutch._steps import Steps, finish, waits
from hutch._types import Arguments, StrPath


class CompletedProcess(subprocess.CompletedProcess[AnyStr]):
    """How a command ended. `returncode` is as a shell reports it, and 124 after a timeout."""

    timed_out = False
    out_of_memory = False
    #: The bytes that `output_limit` left out of each stream.
    stdout_omitted = 0
    stderr_omitted = 0


class Run(SandboxCalls):
    @overload
    def run(
        self,
        command: Arguments,
        *,
        input: str | bytes | None = ...,
        timeout: float | None = ...,
        check: bool = ...,
        text: Literal[True] = ...,
        env: Mapping[str, str] | None = ...,
        cwd: StrPath | None = ...,
        user: str | int | None = ...,
        merge_output: bool = ...,
        output_limit: int = ...,
    ) -> CompletedProcess[str]: ...

    @overload
    def run(
        self,
        command: Arguments,
        *,
        input: str | bytes | None = ...,
        timeout: float | None = ...,
        check: bool = ...,
        text: Literal[False],
        env: Mapping[str, str] | None = ...,
        cwd: StrPath | None = ...,
        user: str | int | None = ...,
        merge_output: bool = ...,
        output_limit: int = ...,
    ) -> CompletedProcess[bytes]: ...

    @waits
    def run(
        self,
        command: Arguments,
        *,
        input: str | bytes | None = None,
        timeout: float | None = None,
        check: bool = False,
        text: bool = True,
        env: Mapping[str, str] | None = None,
        cwd: StrPath | None = None,
        user: str | int | None = None,
        merge_output: bool = False,
        output_limit: int = DEFAULT_OUTPUT_LIMIT,
    ) -> Steps[CompletedProcess[Any]]:
        """Runs a command to its end. A string goes to bash, or to sh if there is no bash.

        After `timeout` seconds it is killed, with all that it started. A stream of more than
        `output_limit` bytes keeps its start and its end. With `check`, a failure raises
        subprocess.CalledProcessError, and a timeout subprocess.TimeoutExpired.

        Raises hutch.Error if it cannot be started.
        """
        options = _native.RunOptions(
            encode_variables(env),
            encode_path(cwd),
            encode_user(user),
            *encode_run_options(input, timeout, merge_output, output_limit),
            isinstance(command, str | bytes),
        )
        pending = self._native.begin_run(encode_command(command), options)
        return (yield from complete(pending, command, timeout, check=check, text=text))


def encode_run_options(
    data: str | bytes | None, timeout: float | None, merge_output: bool, output_limit: int
) -> tuple[bytes, timedelta | None, bool, int]:
    encoded = b"" if data is None else encode_input(data)
    return encoded, to_timeout(timeout), bool(merge_output), to_count("output_limit", output_limit)


def complete(
    pending: "_native.Pending[_native.Outcome]",
    command: Arguments,
    timeout: float | None,
    *,
    check: bool,
    text: bool,
) -> Steps[CompletedProcess[Any]]:
    status, out, err, out_omitted, err_omitted = yield from finish(pending)
    streams = [stream.decode(errors="replace") if text else stream for stream in (out, err)]
    result: CompletedProcess[Any] = CompletedProcess(command, status.code, *streams)
    result.timed_out, result.out_of_memory = status.timed_out, status.out_of_memory
    result.stdout_omitted, result.stderr_omitted = out_omitted, err_omitted
    if check and result.timed_out:
        raise subprocess.TimeoutExpired(command, timeout or 0, result.stdout, result.stderr)
    if check:
        result.check_returncode()
    return result
