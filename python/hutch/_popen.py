"""The subprocess.Popen that `Sandbox.exec` returns."""

import io
import subprocess
from typing import IO, Any, AnyStr, cast

from hutch._command import Controls
from hutch._launch import Launched
from hutch._streams import Pipe
from hutch._types import Arguments


class Process(Controls, subprocess.Popen[AnyStr]):
    """A Popen whose process is in a sandbox, and is no child of ours.

    Dropping it closes its pipes and leaves the command running. `pid` is the host's number for
    the command, or None if it could not be started.
    """

    def __init__(self, args: Arguments, launched: Launched, *, text: bool) -> None:
        self._command = launched.command
        super().__init__(args, encoding="utf-8" if text else None)
        self.pid = cast(int, launched.command.pid)
        for pipe in filter(None, (launched.stdout, launched.stderr)):
            pipe.on_read = launched.command.attend
        self.stdin = _open(launched.stdin, text)
        self.stdout = _open(launched.stdout, text)
        self.stderr = _open(launched.stderr, text)
        if launched.command.pid is None:
            self.wait()

    def poll(self) -> int | None:
        """The status, or None while the command runs."""
        if self.returncode is None and (status := self._command.wait(0)) is not None:
            self.returncode = status
        return cast(int | None, self.returncode)

    def communicate(self, input: Any = None, timeout: float | None = None) -> tuple[Any, Any]:
        """Sends `input`, closes stdin, reads all output and waits."""
        self._command.attend()
        return super().communicate(input, timeout)

    def _release(self) -> Launched:
        """Hands over the command and its pipes, before any has been used."""
        stdin, stdout, stderr = map(_unwrap, (self.stdin, self.stdout, self.stderr))
        self.stdin = self.stdout = self.stderr = None
        return Launched(self._command, stdin, stdout, stderr)

    # Popen starts its child and waits for it through the next two.

    def _execute_child(self, *_: object) -> None:
        pass

    def _wait(self, timeout: float | None) -> int:
        status = self._command.wait(timeout)
        if status is None:
            raise subprocess.TimeoutExpired(self.args, timeout or 0)
        self.returncode = status
        return status


def _open(pipe: Pipe | None, text: bool) -> IO[Any] | None:
    if pipe is None:
        return None
    buffered = io.BufferedWriter(pipe) if pipe.writable() else io.BufferedReader(pipe)
    if not text:
        return buffered
    # A stray byte from a sandbox should not end the loop that reads its output.
    errors = "surrogateescape" if pipe.writable() else "replace"
    return io.TextIOWrapper(buffered, encoding="utf-8", errors=errors, write_through=True)


def _unwrap(stream: Any) -> Pipe | None:
    while stream is not None and not isinstance(stream, Pipe):
        stream = stream.detach()
    return stream
