"""Stores Python values in the heap, and loads them."""

from __future__ import annotations

import functools
import pickle
import sys
import weakref
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

import numpy as np

from weft import _layout, _line, _memory, _spark
from weft._errors import HeapFullError, NotRunningError, WeftError
from weft._line import Line, Reply


class Stored:
    """A value that is mapped. `index` has the notes that were stored with it."""

    def __init__(self, line: Line, reply: Reply) -> None:
        self._reply = reply
        self._pieces = _memory.pieces_of(line, reply)
        self.index: Reply = {"kind": "columns"}
        if "columns" not in reply:
            self.index, self._body = _layout.split(self._pieces[0])

    def load(
        self, descriptor: str | None = None, loads: Callable[..., Any] = pickle.loads
    ) -> Any:
        """With a `descriptor`, the driver is told how much of it stays in place."""
        kind = self.index["kind"]
        if kind != "pickle":
            from weft import _arrow

            if kind == "columns":
                return _arrow.batch_on(self._pieces, self._reply)
            return _arrow.read_stream(self._body, as_table=kind == "table")
        text, *buffers = _layout.parts(self.index, self._body)
        # NumPy would not keep a mere slice alive, but only the whole.
        ranges = [
            _memory.Range(np.asarray(each).ctypes.data, len(each), each)
            for each in buffers
        ]
        watched = [
            (weakref.ref(own), len(each))
            for own, each in zip(ranges, buffers, strict=True)
        ]
        value = loads(text, buffers=[np.asarray(each).data for each in ranges])
        # A buffer that the value has copied goes with this.
        del ranges
        if descriptor:
            kept = sum(size for alive, size in watched if alive() is not None)
            _tell_once(descriptor, kept)
        return value


@functools.lru_cache
def _tell_once(descriptor: str, shared_bytes: int) -> None:
    _line.current().ask("measured", descriptor=descriptor, bytes=shared_bytes)


def store(line: Line, value: object, notes: Reply | None = None, **how: Any) -> Reply:
    """Shares a copy. The reply's `arrow` says whether Java can open it."""
    how["origin"] = _spark.call_site()
    pa = sys.modules.get("pyarrow")
    if pa and isinstance(value, pa.RecordBatch | pa.Table):
        kind = "table" if isinstance(value, pa.Table) else "batch"
        if reply := _store_arrow(line, value, kind, notes, how):
            return reply
    from weft._pickling import Pickler

    with pickle_draft(line, *Pickler().run(value), {"notes": notes}) as draft:
        return {**line.ask("share", draft=draft, pickled=True, **how), "arrow": False}


def _store_arrow(
    line: Line, value: object, kind: str, notes: Reply | None, how: Reply
) -> Reply | None:
    from weft import _arrow

    batch = _arrow.one_batch(value)
    if batch is None:
        return None
    head = _layout.head({"kind": kind, "notes": notes})

    def write(file: Any) -> None:
        file.write(head)
        _arrow.write_stream(batch, file)

    with _memory.draft(line, len(head) + _arrow.stream_size(batch), write) as draft:
        try:
            reply = line.ask("share", draft=draft, stream=len(head), **how)
            return {**reply, "arrow": True}
        except (HeapFullError, NotRunningError):
            raise
        except (WeftError, ValueError):
            # pyarrow has types that the JVM's Arrow lacks.
            return {**line.ask("share", draft=draft, **how), "arrow": False}


def pickle_draft(
    line: Line, text: bytes, buffers: list[memoryview], index: Reply
) -> AbstractContextManager[int]:
    parts = [memoryview(text), *buffers]
    lengths = [part.nbytes for part in parts]
    head = _layout.head({"kind": "pickle", "lengths": lengths, **index})

    def write(file: Any) -> None:
        file.write(head)
        for part in parts:
            file.write(part)
            file.write(bytes(_layout.aligned(part.nbytes) - part.nbytes))

    size = len(head) + sum(map(_layout.aligned, lengths))
    return _memory.draft(line, size, write)


def find(descriptor: str) -> Stored:
    line = _line.current()
    return Stored(line, line.ask("open", descriptor=descriptor))
