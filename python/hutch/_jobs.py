"""Commands in the background, which outlive the program that starts them."""

from collections.abc import Mapping
from dataclasses import dataclass
from signal import SIGKILL
from subprocess import DEVNULL, PIPE
from typing import Any, Literal, overload

from hutch import _native
from hutch._encoding import (
    encode_command,
    encode_input,
    encode_name,
    encode_path,
    encode_user,
    encode_variables,
    to_count,
    to_signal,
    to_terminal_size,
    to_timeout,
)
from hutch._handles import Named, SandboxCalls
from hutch._launch import Streams, Target, attach_job
from hutch._native import DEFAULT_LOG_LIMIT
from hutch._popen import Process
from hutch._steps import Steps, Stream, brief, finish, if_cancelled, waits
from hutch._types import Arguments, StrPath


@dataclass(frozen=True)
class JobInfo:
    """A job at one moment. `returncode` is None while it runs.

    `pid` is the host's number for it, and `started` is in seconds since 1970. The log has the bytes
    from `log_start` up to `log_end`, counted from the job's first.
    """

    name: str
    argv: list[str]
    has_terminal: bool
    pid: int
    returncode: int | None
    timed_out: bool
    out_of_memory: bool
    started: float
    log_start: int
    log_end: int


@dataclass(frozen=True)
class JobOutput:
    """Bytes of a job's log. `offset` is past the one asked for if that output is no longer kept."""

    data: bytes
    offset: int

    @property
    def end(self) -> int:
        """The offset to ask for next."""
        return self.offset + len(self.data)


class Job(Named[_native.Job]):
    """A command that the sandbox's supervisor owns. Dropping the object leaves it running.

    Every method is thread-safe, and raises hutch.NotFoundError once the job is forgotten.
    """

    @property
    def status(self) -> Literal["running", "exited"]:
        """As it is now."""
        return "running" if self.returncode is None else "exited"

    @property
    def returncode(self) -> int | None:
        """As `wait` returns it, or None while it runs."""
        return self._native.info().returncode

    @brief
    def info(self) -> JobInfo:
        """All that is known of it now."""
        return self._native.info()

    @overload
    def logs(self, offset: int = ..., *, follow: Literal[False] = ...) -> bytes: ...

    @overload
    def logs(self, offset: int = ..., *, follow: Literal[True]) -> Stream[bytes]: ...

    def logs(self, offset: int = 0, *, follow: bool = False) -> bytes | Stream[bytes]:
        """What is kept of its stdout and stderr, from the byte at `offset` on.

        With `follow`, returns an iterator of chunks, which ends when the job does.
        """
        if not follow:
            return self.read_logs(offset).data
        pieces = self._native.follow_logs(to_count("offset", offset))
        return Stream(pieces, lambda piece: [piece.data] if piece.data else None)

    @brief
    def read_logs(self, offset: int = 0) -> JobOutput:
        """As `logs`, for a caller who polls: the result says where to go on from."""
        return self._native.logs(to_count("offset", offset))

    def write(self, data: str | bytes) -> None:
        """Sends it input, and waits while its pipe is full. Text is sent as UTF-8."""
        self._native.write(encode_input(data))

    @brief
    def close_input(self) -> None:
        """Gives it end of file."""
        self._native.close_input()

    def attach(
        self, *, stdin: Target = None, stdout: Target = PIPE, universal_newlines: bool = True
    ) -> Process[Any]:
        """Returns a subprocess.Popen for it, from its next output on.

        Closing or dropping the result leaves the job running, with its input open.
        """
        launched = attach_job(self._native, Streams(stdin, stdout, DEVNULL))
        return Process(self.name, launched, text=universal_newlines)

    @waits
    def wait(self, timeout: float | None = None) -> Steps[int]:
        """Waits until it ends, and returns its exit status, which is 128 + N after signal N.

        After `timeout` seconds it raises hutch.Error, and leaves the job running.
        """
        status = yield from finish(self._native.begin_wait(to_timeout(timeout)))
        return status.code

    def kill(self, signal: int | str = SIGKILL) -> None:
        """SIGKILL and SIGTERM reach all that it started, and other signals its first process."""
        self._native.kill(to_signal(signal))

    def remove(self) -> None:
        """Kills it, and forgets its name and its log."""
        self._native.remove()

    def _find(self) -> _native.Job:
        return self._sandbox._native.job(encode_name(self.name))


class Jobs(SandboxCalls):
    @brief
    def spawn(
        self,
        command: Arguments,
        *,
        name: str | None = None,
        env: Mapping[str, str] | None = None,
        cwd: StrPath | None = None,
        user: str | int | None = None,
        tty: bool | tuple[int, int] = False,
        timeout: float | None = None,
        log_limit: int = DEFAULT_LOG_LIMIT,
    ) -> Job:
        """Starts a job. A string goes to bash, or to sh if there is no bash.

        No running job may have the same `name`. The log keeps the last `log_limit` bytes. The other
        arguments are as for `exec`. Raises hutch.Error if it cannot be started.
        """
        options = _native.JobOptions(
            encode_name(name or ""),
            encode_variables(env),
            encode_path(cwd),
            encode_user(user),
            to_terminal_size(tty),
            to_timeout(timeout),
            to_count("log_limit", log_limit),
            isinstance(command, str | bytes),
        )
        job = Job(self, self._native.spawn(encode_command(command), options))
        if_cancelled(job.remove)
        return job

    @brief
    def job(self, name: str) -> Job:
        """Finds a job that any process started. Raises hutch.NotFoundError."""
        return Job(self, self._native.job(encode_name(name)))

    @brief
    def jobs(self) -> list[Job]:
        """Oldest first, with those that have ended."""
        return [Job(self, one) for one in self._native.jobs()]
