"""Values that each host makes for itself, once."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

from weft import _line, _values
from weft._errors import UnavailableError
from weft._line import Line
from weft._shared import Shared, handle

T = TypeVar("T")

_LONGEST_KEY = 1000
_LONGEST_POLL_SECONDS = 0.25

_loading: set[tuple[int, str]] = set()


def get_or_create(key: str, loader: Callable[[], T]) -> T:
    """Opens this host's value for `key`, which the first caller's `loader` makes.

    Other callers wait for it. If the loader raises, or its process dies, one of them
    runs its own. The value lasts until `forget`, or until the executor that made it
    ends, and then the next caller makes it again.
    """
    _check(key)
    if (threading.get_ident(), key) in _loading:
        raise RecursionError(f"The loader of {key!r} asks for {key!r}")
    line = _line.exclusive()
    try:
        while True:
            shared = _find_or_load(line, key, loader)
            with suppress(UnavailableError):  # The next look finds that out too.
                return cast(T, shared.open())
    finally:
        line.close()


def forget(key: str) -> None:
    """Releases every host's value for `key`. What is open stays valid."""
    _check(key)
    _line.current().ask("forget", key=key)


def _find_or_load(line: Line, key: str, loader: Callable[[], object]) -> Shared[Any]:
    start = time.monotonic()
    reply = line.ask("find", key=key)
    while not reply:
        time.sleep(min((time.monotonic() - start) / 4, _LONGEST_POLL_SECONDS))
        reply = line.ask("find", key=key)
    if "claim" not in reply:
        return handle(reply)
    _loading.add((threading.get_ident(), key))
    try:
        return handle(_values.store(line, loader(), claim=reply["claim"]))
    finally:
        _loading.discard((threading.get_ident(), key))


def _check(key: object) -> None:
    if not isinstance(key, str):
        raise TypeError(f"A key must be a string, not {type(key).__name__}")
    if len(key) > _LONGEST_KEY:
        raise ValueError(f"A key has at most {_LONGEST_KEY} characters, not {len(key)}")
