"""Values that each host, or each GPU, makes for itself, once."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

from weft import _fingerprint, _line, _opened, _spark, _values
from weft._device import values as device_values
from weft._errors import UnavailableError, WeftError
from weft._line import Line, Reply

T = TypeVar("T")

_LONGEST_KEY = 1000
_LONGEST_POLL_SECONDS = 0.25

_loading: set[tuple[int, str]] = set()


def get_or_create(key: str, loader: Callable[[], T], *, device: bool = False) -> T:
    """This host's value for `key`, which the first caller's `loader` makes.

    Other callers wait for it. If the loader raises, or its process dies, one of them
    runs its own. Each process opens the value once, and its callers get that object.
    The value lasts until `forget`, until the executor that made it ends, or until a
    later call brings an edited loader.

    With `device`, it is the value of the task's GPU, as `share(device=True)` stores it.
    """
    _check(key)
    if (threading.get_ident(), key) in _loading:
        raise RecursionError(f"The loader of {key!r} asks for {key!r}")
    version = _fingerprint.of(loader)
    slot: Any = {"key": key, "device": bool(device)}
    line = _line.exclusive()
    try:
        if device and (reason := line.ask_for_task("device").get("reason")):
            raise WeftError(reason)
        while True:
            found = _find(line, slot)
            if "claim" in found:
                _load(line, slot, found["claim"], loader, version)
                if device:
                    device_values.empty_caches()
                continue
            descriptor = found["descriptor"]
            with suppress(UnavailableError):  # The next look finds that out too.
                if kept := _open_if_current(descriptor, version, device):
                    return cast(T, kept.value)
                line.ask_for_task("drop", descriptor=descriptor, **slot)
                _opened.drop_released()
    finally:
        line.close()


def forget(key: str) -> None:
    """Releases every host's and every GPU's value for `key`. What is open stays valid."""
    _check(key)
    _line.current().ask("forget", key=key)
    _opened.drop_released()


def _find(line: Line, slot: Reply) -> Reply:
    """The value, or the claim to make it."""
    start = time.monotonic()
    while not (reply := line.ask_for_task("find", **slot)):
        time.sleep(min((time.monotonic() - start) / 4, _LONGEST_POLL_SECONDS))
    return reply


def _load(
    line: Line, slot: Reply, claim: int, loader: Callable[[], object], version: str
) -> None:
    key = slot["key"]
    _loading.add((threading.get_ident(), key))
    try:
        value = loader()
    finally:
        _loading.discard((threading.get_ident(), key))
    # A loader may change what it refers to, such as a count of its calls.
    notes = {"loaders": [version, _fingerprint.of(loader)], "stage": _spark.stage()}
    if slot["device"]:
        device_values.store(line, value, asked=True, notes=notes, claim=claim)
    else:
        _values.store(line, value, notes, claim=claim)


def _open_if_current(
    descriptor: str, version: str, device: bool
) -> _opened.Kept | None:
    if kept := _opened.find(descriptor):
        return kept if _is_current(kept.notes, version) else None
    stored = _values.find(descriptor)
    notes = stored.index["notes"]
    if not _is_current(notes, version):
        return None
    value = device_values.load(descriptor) if device else stored.load(descriptor)
    return _opened.keep(descriptor, _opened.Kept(value, notes))


def _is_current(notes: Reply, version: str) -> bool:
    """A stage's tasks run the same code, though their loaders may capture an index."""
    stage = _spark.stage()
    return version in notes["loaders"] or (
        stage is not None and stage == notes["stage"]
    )


def _check(key: object) -> None:
    if not isinstance(key, str):
        raise TypeError(f"A key must be a string, not {type(key).__name__}")
    if len(key) > _LONGEST_KEY:
        raise ValueError(f"A key has at most {_LONGEST_KEY} characters, not {len(key)}")
