"""Values that this process has opened and keeps, until they are released."""

from __future__ import annotations

import os
import threading
import time
from contextlib import suppress
from typing import Any, NamedTuple

from weft import _line, _spark
from weft._errors import NotRunningError, UnavailableError, WeftError

_CHECK_SECONDS = 2


class Kept(NamedTuple):
    value: Any
    notes: Any = None


# By the JVM's folder, the value's descriptor and its GPU.
_values: dict[tuple[str, str, str | None], Kept] = {}
_lock = threading.Lock()
_watcher: threading.Thread | None = None


def find(descriptor: str, gpu: str | None = None) -> Kept | None:
    return _values.get((_spark.socket_folder(), descriptor, gpu))


def keep(descriptor: str, value: Kept, gpu: str | None = None) -> Kept:
    """Returns the value, or another thread's that came first."""
    global _watcher
    key = (_spark.socket_folder(), descriptor, gpu)
    with _lock:
        if _watcher is None:
            _watcher = threading.Thread(target=_watch, name="weft-values", daemon=True)
            _watcher.start()
        return _values.setdefault(key, value)


def drop_released() -> None:
    for key in list(_values):
        folder, descriptor, _ = key
        try:
            line = _line.exclusive(folder)
            try:
                line.ask("check", descriptor=descriptor)
            finally:
                line.close()
        except (UnavailableError, NotRunningError):
            _values.pop(key, None)


def _watch() -> None:
    """Any process may release a value, and this one may never ask for it again."""
    global _watcher
    while True:
        time.sleep(_CHECK_SECONDS)
        with suppress(WeftError, OSError):
            drop_released()
        with _lock:
            if not _values:
                _watcher = None
                return


def _in_child() -> None:
    global _lock, _watcher
    _lock, _watcher = threading.Lock(), None


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_in_child)
