"""Kernel: a code interpreter that keeps its variables."""

from collections.abc import Callable

from hutch import _native
from hutch._cells import CellOutput, CellResult
from hutch._encoding import encode_name, encode_path, to_count, to_timeout
from hutch._handles import Named, SandboxCalls
from hutch._steps import Steps, finish, waits
from hutch._types import StrPath


class Kernel(Named[_native.Kernel]):
    """A Jupyter kernel of the image. Every method is thread-safe, and cells take turns.

    Dropping the object leaves the kernel running. Each method raises hutch.Error on failure.
    """

    def __init__(self, sandbox: SandboxCalls, native: _native.Kernel) -> None:
        super().__init__(sandbox, native)
        self._language = native.language
        self._cwd = native.cwd

    @property
    def language(self) -> str:
        """As `Sandbox.kernel` was given it."""
        return self._language

    @waits
    def run(
        self,
        code: str,
        *,
        timeout: float | None = None,
        on_output: Callable[[CellOutput], object] | None = None,
        output_limit: int = 1 << 20,
    ) -> Steps[CellResult]:
        """Runs a cell. Code that fails, runs out of time or kills its kernel is no error.

        `on_output` is told each output as it comes. Of more than `output_limit` bytes of printed
        text, the result keeps the start and the end. A timeout interrupts the cell, and so does an
        exception while this waits. If the cell goes on for 5 more seconds, the kernel is killed.
        """
        limit = to_count("output_limit", output_limit)
        cell = self._native.begin_run(encode_name(code), to_timeout(timeout), on_output, limit)
        return (yield from finish(cell))

    def interrupt(self) -> None:
        """Interrupts the running cell as Ctrl-C would. The variables survive."""
        self._native.interrupt()

    def restart(self) -> None:
        """Replaces the kernel with a new one, which has no variables."""
        self._native.restart()

    def remove(self) -> None:
        """Kills it with all that it started, and forgets its name."""
        self._native.remove()

    def _find(self) -> _native.Kernel:
        sandbox = self._sandbox._native
        return sandbox.kernel(encode_name(self._language), encode_name(self.name), self._cwd)


class Kernels(SandboxCalls):
    def kernel(
        self, language: str = "python", *, name: str | None = None, cwd: StrPath | None = None
    ) -> Kernel:
        """Finds the kernel of this name, by default the language's, or starts it in `cwd`.

        `language` may also be the name of one of the image's Jupyter kernels. Raises hutch.Error.
        """
        words = encode_name(language), encode_name(name or ""), encode_path(cwd)
        return Kernel(self, self._native.kernel(*words))

    def kernels(self) -> list[Kernel]:
        """Oldest first. Raises hutch.Error."""
        return [Kernel(self, native) for native in self._native.kernels()]
