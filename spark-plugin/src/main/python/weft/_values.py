"""A Python value as bytes in the heap.

| length of the index: 8 | index, as JSON | parts, each at a multiple of 64 |

The parts are an Arrow IPC stream of one batch, or a pickle and its buffers.
"""

from __future__ import annotations

import itertools
import json
import pickle
import struct
from typing import Any

import pyarrow as pa

from weft import _arrow, _memory, _spark
from weft._errors import HeapFullError, NotRunningError, WeftError
from weft._line import Line, Reply
from weft._memory import Bytes

_LENGTH = struct.Struct("<q")
_ALIGNMENT = 64


def store(line: Line, value: object, **how: Any) -> Reply:
    """Shares a copy. The reply's `arrow` says whether Java can open it."""
    how["origin"] = _spark.call_site()
    batch = _one_batch(value)
    if how.get("device") and batch is None:
        raise TypeError("Only a pyarrow table or batch can be shared on the device")
    if batch is None:
        return _store_pickled(line, value, how)
    head = _head({"kind": "table" if isinstance(value, pa.Table) else "batch"})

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


def load(line: Line, reply: Reply) -> Any:
    pieces = _memory.pieces_of(line, reply)
    if "columns" in reply:
        return _arrow.batch_on(pieces, reply)
    (whole,) = pieces
    (length,) = _LENGTH.unpack_from(whole.data)
    end = _LENGTH.size + length
    index = json.loads(whole[_LENGTH.size : end].tobytes())
    body = whole[_aligned(end) :]
    if index["kind"] == "pickle":
        return _unpickle(body, index)
    stream = pa.ipc.open_stream(_arrow.read_only(body))
    return stream.read_all() if index["kind"] == "table" else stream.read_next_batch()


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


def _store_pickled(line: Line, value: object, how: dict[str, Any]) -> Reply:
    from weft._pickling import split

    text, buffers = split(value)
    parts = [memoryview(text), *buffers]
    head = _head({"kind": "pickle", "lengths": [part.nbytes for part in parts]})

    def write(file: Any) -> None:
        file.write(head)
        for part in parts:
            file.write(part)
            file.write(bytes(-part.nbytes % _ALIGNMENT))

    size = len(head) + sum(_aligned(part.nbytes) for part in parts)
    with _memory.draft(line, size, write) as draft:
        return {**line.ask("share", draft=draft, **how), "arrow": False}


def _unpickle(body: Bytes, index: Reply) -> Any:
    lengths = index["lengths"]
    starts = itertools.accumulate(map(_aligned, lengths), initial=0)
    text, *buffers = (
        body[start : start + length].data
        for start, length in zip(starts, lengths, strict=False)
    )
    return pickle.loads(text, buffers=buffers)


def _head(index: Reply) -> bytes:
    text = json.dumps(index).encode()
    head = _LENGTH.pack(len(text)) + text
    return head.ljust(_aligned(len(head)), b"\0")


def _aligned(length: int) -> int:
    return length + -length % _ALIGNMENT
