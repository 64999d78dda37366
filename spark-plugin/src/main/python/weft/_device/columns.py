"""An Arrow batch whose buffers are spans, and how Weft takes one from other libraries."""

from __future__ import annotations

import base64
import ctypes
import math
from collections.abc import Mapping
from ctypes import POINTER, c_int64, c_uint64
from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import Any

import numpy as np
import pyarrow as pa

from weft import _arrow
from weft._device import arrays, dlpack, spans
from weft._device.spans import Span
from weft._line import Reply

_MOST_ROWS = 2**31 - 1
_UNCOUNTED = -1


class CArray(ctypes.Structure):
    """`ArrowArray` of the C data interface."""


CArray._fields_ = (
    ("length", c_int64),
    ("null_count", c_int64),
    ("offset", c_int64),
    ("n_buffers", c_int64),
    ("n_children", c_int64),
    ("buffers", POINTER(c_uint64)),
    ("children", POINTER(POINTER(CArray))),
    ("dictionary_release_and_private_data", c_uint64 * 3),
)


class CDeviceArray(ctypes.Structure):
    _fields_ = (
        ("array", CArray),
        ("device_id", c_int64),
        ("device_type", ctypes.c_int32),
        ("sync_event", POINTER(c_uint64)),
    )


def device_array_in(capsule: object) -> CDeviceArray:
    pointer = dlpack.capsule_pointer(capsule, b"arrow_device_array")
    return CDeviceArray.from_address(pointer)


@dataclass
class Columns:
    """The `trees` are as the JVM's ColumnTrees has them, and number the `buffers`."""

    schema: pa.Schema
    rows: int
    trees: list[Reply] = field(default_factory=list)
    buffers: list[Span] = field(default_factory=list)

    def layout(self) -> Reply:
        if self.rows > _MOST_ROWS:
            raise ValueError(f"A batch has at most {_MOST_ROWS} rows, not {self.rows}")
        return {
            "schema": base64.b64encode(self.schema.serialize()).decode(),
            "rows": self.rows,
            "columns": self.trees,
            "lengths": [span.length for span in self.buffers],
        }

    def tree(self, length: int, nulls: int, buffers: list[Span]) -> Reply:
        """Adds the buffers. Those of its children must follow."""
        first = len(self.buffers)
        self.buffers += buffers
        numbers = list(range(first, len(self.buffers)))
        return {"length": length, "nulls": nulls, "buffers": numbers, "children": []}


def of_arrow(value: Any) -> Columns:
    """A pyarrow table, or any batch with Arrow's PyCapsule interface."""
    if isinstance(value, pa.Table):
        value = _one_batch(value)
    if isinstance(value, pa.RecordBatch):
        value = _exportable(value)
    if hasattr(value, "__arrow_c_device_array__"):
        schema, capsule = value.__arrow_c_device_array__()
        whole = device_array_in(capsule)
        root, gpu = whole.array, arrays.gpu_of(whole.device_type, whole.device_id)
        if gpu and whole.sync_event:
            gpu.order_after_event(gpu.stream, whole.sync_event[0])
    else:
        schema, capsule = value.__arrow_c_array__()
        root = CArray.from_address(dlpack.capsule_pointer(capsule, b"arrow_array"))
        gpu = None
    schema = pa.schema(SimpleNamespace(__arrow_c_schema__=lambda: schema))
    if root.null_count and root.buffers[0]:
        raise ValueError("A batch's rows cannot be null themselves")
    columns = Columns(schema, root.length)
    for number, column in enumerate(schema):
        walk = _Walk(columns, column.name, Span(0, 0, gpu, capsule))
        child = root.children[number][0]
        columns.trees.append(walk.visit(column.type, child, root.offset, root.length))
    return columns


def of_arrays(named: Mapping[str, Any]) -> Columns:
    """Each further dimension of an array becomes a fixed-size list."""
    found = {name: arrays.read(value) for name, value in named.items()}
    lengths = {each.shape[:1] for each in found.values()}
    if len(lengths) != 1 or () in lengths:
        shapes = {name: each.shape for name, each in found.items()}
        raise ValueError(f"A batch needs columns of one length, not {shapes}")
    schema = pa.schema([(name, _type_of(name, each)) for name, each in found.items()])
    columns = Columns(schema, lengths.pop()[0])
    for array in found.values():
        siblings = columns.trees
        for depth in range(1, len(array.shape) + 1):
            data = [array.span] if depth == len(array.shape) else []
            length = math.prod(array.shape[:depth])
            siblings.append(columns.tree(length, 0, [spans.EMPTY, *data]))
            siblings = siblings[-1]["children"]
    return columns


def _type_of(name: str, array: arrays.Array) -> pa.DataType:
    if array.dtype.kind in "bc":
        raise TypeError(
            f"Column {name!r} holds {array.dtype}, which Arrow lays out otherwise. "
            "View it as integers or floats"
        )
    kind = pa.from_numpy_dtype(array.dtype)
    for size in reversed(array.shape[1:]):
        kind = pa.list_(kind, size)
    return kind


def _one_batch(table: pa.Table) -> pa.RecordBatch:
    batches = table.combine_chunks().to_batches()
    if len(batches) > 1:
        raise TypeError("The table does not fit one batch. Use large_string, or cut it")
    return batches[0] if batches else pa.RecordBatch.from_pylist([], table.schema)


def _exportable(batch: pa.RecordBatch) -> pa.RecordBatch:
    if not getattr(batch, "is_cpu", True):
        if all(column.buffers()[0] is None for column in batch.columns):
            return batch
        # Its export would count a slice's nulls with the CPU, and crash the process.
        batch = batch.copy_to(pa.default_cpu_memory_manager())
    # A stream cuts slices to size, and shifts their bits.
    sink = pa.BufferOutputStream()
    _arrow.write_batch(batch, sink)
    return pa.ipc.open_stream(sink.getvalue()).read_next_batch()


class _Walk:
    """One column. The C interface leaves the buffers' lengths to be worked out."""

    def __init__(self, columns: Columns, name: str, memory: Span) -> None:
        self._columns = columns
        self._name = name
        self._memory = memory

    def visit(self, kind: pa.DataType, array: CArray, skip: int, length: int) -> Reply:
        while isinstance(kind, pa.BaseExtensionType):
            kind = kind.storage_type
        start = array.offset + skip
        buffers = self._data(kind, array, start, length)
        nulls = length if pa.types.is_null(kind) else 0
        if _arrow.has_validity(kind):
            validity = spans.EMPTY
            if array.null_count and array.buffers[0]:
                validity = self._part(array, 0, start, length, 1)
                nulls = array.null_count if length == array.length else _UNCOUNTED
            buffers.insert(0, validity)
        tree = self._columns.tree(length, nulls, buffers)
        for number in range(array.n_children):
            child = array.children[number][0]
            if pa.types.is_fixed_size_list(kind):
                rows = (start * kind.list_size, length * kind.list_size)
            elif pa.types.is_struct(kind) or getattr(kind, "mode", "") == "sparse":
                rows = (start, length)
            else:
                rows = (0, child.length)
            tree["children"].append(self.visit(kind.field(number).type, child, *rows))
        return tree

    def _data(
        self, kind: pa.DataType, array: CArray, start: int, length: int
    ) -> list[Span]:
        """The buffers that follow the validity."""
        name = str(kind).partition("<")[0]
        bits = 64 if name.startswith("large_") else 32
        name = name.removeprefix("large_")
        if name in ("dictionary", "string_view", "binary_view"):
            raise ValueError(
                f"column '{self._name}' is {kind}, which a device batch cannot hold; "
                "decode it first"
            )
        if name in ("null", "struct", "fixed_size_list"):
            return []
        if name == "run_end_encoded":
            self._require(start == 0)
            return []
        if name.endswith("_union"):
            widths = (8, 32) if name == "dense_union" else (8,)
            return [
                self._part(array, number, start, length, width)
                for number, width in enumerate(widths)
            ]
        if name == "list_view":
            return [self._part(array, each, start, length, bits) for each in (1, 2)]
        if name not in ("list", "map", "string", "binary"):
            return [self._part(array, 1, start, length, kind.bit_width)]
        offsets = spans.of_array(np.zeros(bits // 8, np.uint8))
        if length:
            offsets = self._part(array, 1, start, length + 1, bits)
        if name in ("list", "map"):
            return [offsets]
        last = offsets.part(offsets.length - bits // 8, bits // 8).to_host()
        end = int(last.view(f"i{bits // 8}")[0])
        return [offsets, self._part(array, 2, 0, end, 8)]

    def _part(
        self, array: CArray, number: int, start: int, count: int, bits: int
    ) -> Span:
        self._require(start * bits % 8 == 0)
        address = array.buffers[number] + start * bits // 8
        return self._memory.part(address, (count * bits + 7) // 8)

    def _require(self, is_whole: bool) -> None:
        if not is_whole:
            raise ValueError(
                f"column '{self._name}' is a slice that starts within a byte or a run; "
                "copy it first"
            )
