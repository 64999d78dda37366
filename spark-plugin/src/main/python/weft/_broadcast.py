"""`sc.broadcast` in a worker, with the value's buffers on the host's shared pages."""

from __future__ import annotations

import gc
import pickle
from collections.abc import Callable
from typing import Any

from weft import _layout, _line


def loader(number: int, path: str) -> Callable[[], Any] | None:
    """None if the JVM has no copy. The result raises only what Spark's would."""
    line = _line.current()
    reply = line.ask("broadcast", broadcast=number, path=path)
    if not reply:
        return None
    try:
        # Only now, since a job whose broadcasts have no buffers may have no NumPy.
        from weft import _memory
    except BaseException:
        line.end(reply["id"])
        raise
    (whole,) = _memory.pieces_of(line, reply)
    text, *buffers = _layout.parts(*_layout.split(whole))

    def load() -> Any:
        gc.disable()  # as Spark does, for speed
        try:
            return pickle.loads(text, buffers=buffers)
        finally:
            gc.enable()

    return load
