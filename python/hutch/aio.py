"""The whole of `hutch` for asyncio: the same names, with coroutines for functions and methods.

Type checkers read aio.pyi, which the build generates.
"""

import inspect

import hutch
from hutch._handles import Handle
from hutch._mirror import AsyncStream, mirror, mirror_function


def _counterpart(blocking: object) -> object:
    if isinstance(blocking, type) and issubclass(blocking, Handle):
        return mirror(blocking)
    if inspect.isfunction(blocking):
        return mirror_function(blocking)
    return blocking


__all__ = hutch.__all__
globals().update({name: _counterpart(getattr(hutch, name)) for name in __all__})
Process = hutch.AsyncProcess
Stream = AsyncStream
