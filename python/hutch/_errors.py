"""Failures: as exceptions, and in the log for the calls that return None or False."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

# It has no NullHandler, so that reasons reach stderr in a program that never set up logging.
logger = logging.getLogger("hutch")


class Error(RuntimeError):
    """Hutch could not do what was asked. `code` names a value of the C++ `hutch::ErrorCode`."""

    code = "failed"

    def __init__(self, message: str, code: str | None = None) -> None:
        super().__init__(message)
        self.code = code or self.code


class InvalidArgumentError(Error, ValueError):
    """The request is malformed, or contradicts itself."""

    code = "invalid_argument"


class NotFoundError(Error, LookupError):
    """There is no such sandbox, image or file."""

    code = "not_found"


def make_error(code: str, message: bytes) -> Error:
    """The native module raises what this returns."""
    kind = {"invalid_argument": InvalidArgumentError, "not_found": NotFoundError}.get(code, Error)
    return kind(message.decode(errors="replace"), code)


@contextmanager
def logged(action: str, kind: type[Exception] = Error) -> Iterator[None]:
    """Logs a failure in place of raising it. The caller goes on after the block."""
    try:
        yield
    except kind as error:
        logger.error("cannot %s: %s", action, error)
