"""Stores Python values in the heap, and loads them."""

from __future__ import annotations

import functools
import pickle
import weakref
from typing import Any

import numpy as np
import pyarrow as pa

from weft import _arrow, _layout, _line, _memory, _spark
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

    def load(self, descriptor: str | None = None) -> Any:
        """With a `descriptor`, the driver is told how much of it stays in place."""
        kind = self.index["kind"]
        if kind == "columns":
            return _arrow.batch_on(self._pieces, self._reply)
        if kind != "pickle":
            stream = pa.ipc.open_stream(_arrow.read_only(self._body))
            return stream.read_all() if kind == "table" else stream.read_next_batch()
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
        value = pickle.loads(text, buffers=[np.asarray(each).data for each in ranges])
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
    batch = _one_batch(value)
    if how.get("device") and batch is None:
        raise TypeError("Only a pyarrow table or batch can be shared on the device")
    if batch is None:
        return _store_pickled(line, value, notes, how)
    kind = "table" if isinstance(value, pa.Table) else "batch"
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
            if how.get("device"):
                raise
            # pyarrow has types that the JVM's Arrow lacks.
            return {**line.ask("share", draft=draft, **how), "arrow": False}


def _one_batch(value: object) -> pa.RecordBatch | None:
    if not isinstance(value, pa.RecordBatch | pa.Table):
        return None
    if not _arrow.survives_streams(value.schema):
        return None
    if isinstance(value, pa.RecordBatch):
        return _arrow.without_parents(value)
    try:
        batches = value.combine_chunks().to_batches()
    except pa.ArrowException:  # such as dictionaries that cannot be unified
        return None
    return _arrow.without_parents(batches[0]) if len(batches) == 1 else None


def _store_pickled(
    line: Line, value: object, notes: Reply | None, how: dict[str, Any]
) -> Reply:
    from weft._pickling import split

    text, buffers = split(value)
    parts = [memoryview(text), *buffers]
    lengths = [part.nbytes for part in parts]
    head = _layout.head({"kind": "pickle", "lengths": lengths, "notes": notes})

    def write(file: Any) -> None:
        file.write(head)
        for part in parts:
            file.write(part)
            file.write(bytes(_layout.aligned(part.nbytes) - part.nbytes))

    size = len(head) + sum(map(_layout.aligned, lengths))
    with _memory.draft(line, size, write) as draft:
        return {**line.ask("share", draft=draft, pickled=True, **how), "arrow": False}


def find(descriptor: str) -> Stored:
    line = _line.current()
    return Stored(line, line.ask("open", descriptor=descriptor))
