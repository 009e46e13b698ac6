"""The calls of a Sandbox that start, stop, change and watch it. Each raises hutch.Error."""

import json
from collections.abc import Iterator
from datetime import timedelta
from signal import SIGKILL
from typing import Any, Literal, cast, overload

from hutch import _native
from hutch._config import to_update
from hutch._errors import InvalidArgumentError
from hutch._native import DEFAULT_STOP_TIMEOUT

Status = Literal["created", "running", "paused", "exited"]


class Lifecycle:
    _native: _native.Sandbox

    @property
    def status(self) -> Status:
        """As it is now. A sandbox that is in the middle of starting counts as "created"."""
        return self._native.status()

    @property
    def labels(self) -> dict[str, str]:
        """A copy of the labels that it was created with."""
        return self._native.labels

    def start(self) -> None:
        """Runs its command, on its files as they are. Does nothing if it is running or paused."""
        self._native.start()

    def stop(self, timeout: float = DEFAULT_STOP_TIMEOUT) -> None:
        """Sends the image's stop signal, and kills what is left after `timeout` seconds."""
        self._native.stop(timedelta(seconds=timeout))

    def restart(self, timeout: float = DEFAULT_STOP_TIMEOUT) -> None:
        """Stops and starts it. `auto_remove` does not apply in between."""
        self._native.restart(timedelta(seconds=timeout))

    def kill(self, signal: int | str = SIGKILL) -> None:
        """Signals its command, by number or by a name such as "HUP". SIGKILL ends every process."""
        self._native.kill(_native.signal_number(signal) if isinstance(signal, str) else signal)

    def wait(self, timeout: float | None = None) -> int:
        """Waits until it stops, and returns its exit status, which is 128 + N after signal N.

        As in Docker, one that was never started gives 0 at once.
        """
        return self._native.wait(None if timeout is None else timedelta(seconds=timeout)).code

    def pause(self) -> None:
        """Freezes every process."""
        self._native.pause()

    def unpause(self) -> None:
        """Lets a paused sandbox go on."""
        self._native.unpause()

    def update(self, **fields: Any) -> None:
        """Changes limits and allow-lists, which are named as in SandboxConfig, across restarts.

        None removes a limit; for `pids_limit`, 0 does. If any part is refused, nothing
        changes.
        """
        self._native.update(to_update(fields))

    @overload
    def logs(
        self,
        *,
        follow: Literal[False] = False,
        tail: int | None = None,
        stdout: bool = True,
        stderr: bool = True,
    ) -> bytes: ...
    @overload
    def logs(
        self,
        *,
        follow: Literal[True],
        tail: int | None = None,
        stdout: bool = True,
        stderr: bool = True,
    ) -> Iterator[bytes]: ...
    def logs(
        self,
        *,
        follow: bool = False,
        tail: int | None = None,
        stdout: bool = True,
        stderr: bool = True,
    ) -> bytes | Iterator[bytes]:
        """What its own command wrote, or only the last `tail` lines of that.

        With `follow`, returns an iterator of chunks, which ends when the sandbox stops.
        """
        if tail is not None and tail < 0:
            raise InvalidArgumentError("tail cannot be negative", "invalid_argument")
        chunks = iter(self._native.open_logs(tail, follow, stdout, stderr).read, b"")
        return chunks if follow else b"".join(chunks)

    def stats(self) -> dict[str, Any]:
        """One entry of what `hutch stats --json` prints. Measuring the CPU takes 0.3 seconds."""
        return self._native.stats()

    def inspect(self) -> dict[str, Any]:
        """One entry of what `hutch inspect` prints."""
        return cast(dict[str, Any], json.loads(self._native.inspect()))
