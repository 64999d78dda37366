"""Stores Python values in the device heap, and loads them.

A value's arrays lie in one block on the GPU, and the rest of it in the host's heap.
"""

from __future__ import annotations

import functools
import gc
import itertools
import sys
import warnings
from typing import Any

from weft import _line, _memory, _spark, _values
from weft._device import gpus, pickling, spans
from weft._device.spans import Span
from weft._errors import WeftError
from weft._line import Line, Reply

# As cudaMalloc's, on which libraries' fastest kernels rely.
_ALIGNMENT = 256


def store(
    line: Line, value: Any, asked: bool, notes: Reply | None = None, **how: Any
) -> Reply | None:
    """None if the device was not `asked` for, and the value is none for it."""
    how["origin"] = _spark.call_site()
    reason = gpus.why_none()
    if reason and asked:
        raise WeftError(reason)
    if reason:
        text = f"Any GPU arrays in this value go through the host. {reason}"
        warnings.warn(text, stacklevel=3)
        return None
    if _is_batch(value) and (asked or _is_device_batch(value)):
        return _store_batch(line, value, notes, how)
    pickled, buffers, parts = pickling.split(value, asked)
    if not parts:
        if asked:
            raise TypeError(
                f"The {type(value).__name__} is no Arrow batch, and has no tensor or "
                "array to put on the device"
            )
        return None
    lengths = [part.length for part in parts]
    index = {"notes": notes, "onDevice": lengths}
    with (
        spans.draft(line, size=_starts(lengths)[-1]) as (device_draft, (_, block)),
        _values.pickle_draft(line, pickled, buffers, index) as draft,
    ):
        spans.copy(zip(_cut(block, lengths), parts, strict=True))
        return line.ask_for_task("share", deviceDraft=device_draft, draft=draft, **how)


def load(descriptor: str) -> Any:
    """On the calling task's GPU."""
    line = _line.current()
    gpus.of_task()  # It has the better reason if there is none.
    reply = line.ask_for_task("openOnDevice", descriptor=descriptor)
    buffers = spans.lent(line, reply)
    if reply["hasHostPart"] and "onDevice" in (rest := _values.find(descriptor)).index:
        return _unpickle(rest, buffers[1])
    from weft._device.batch import DeviceBatch

    return DeviceBatch(reply, buffers)


def load_on_host(descriptor: str) -> Any:
    rest = _values.find(descriptor)
    if rest.index["kind"] == "columns":
        return rest.load()
    line = _line.current()
    reply = line.ask_for_task("download", descriptor=descriptor)
    if "onDevice" not in rest.index:
        return _values.Stored(line, reply).load()
    return _unpickle(rest, spans.of_array(_memory.pieces_of(line, reply)[1]))


def empty_caches() -> None:
    """The libraries keep what a loader has freed, which is a second copy."""
    gc.collect()
    if (torch := sys.modules.get("torch")) and torch.cuda.is_initialized():
        torch.cuda.empty_cache()
    if cupy := sys.modules.get("cupy"):
        cupy.get_default_memory_pool().free_all_blocks()


def _store_batch(line: Line, value: Any, notes: Reply | None, how: Reply) -> Reply:
    from weft._device.batch import columns_of

    columns = columns_of(value)
    with spans.draft(line, **columns.layout()) as (device_draft, targets):
        spans.copy(zip(targets, columns.buffers, strict=True))
        share = functools.partial(
            line.ask_for_task, "share", deviceDraft=device_draft, **how
        )
        if notes is None:
            return {**share(), "arrow": True}
        with _values.pickle_draft(line, b"", [], {"notes": notes}) as draft:
            return share(draft=draft)


def _is_batch(value: object) -> bool:
    if (pa := sys.modules.get("pyarrow")) and isinstance(
        value, pa.Table | pa.RecordBatch
    ):
        return True
    return hasattr(value, "__arrow_c_device_array__")


def _is_device_batch(value: Any) -> bool:
    from weft._device.batch import DeviceBatch

    return isinstance(value, DeviceBatch) or not getattr(value, "is_cpu", True)


def _unpickle(rest: _values.Stored, block: Span) -> Any:
    parts = _cut(block, rest.index["onDevice"])
    return rest.load(loads=functools.partial(pickling.load, parts=parts))


def _starts(lengths: list[int]) -> list[int]:
    padded = (length + -length % _ALIGNMENT for length in lengths)
    return list(itertools.accumulate(padded, initial=0))


def _cut(block: Span, lengths: list[int]) -> list[Span]:
    return list(map(block.part, _starts(lengths), lengths))
