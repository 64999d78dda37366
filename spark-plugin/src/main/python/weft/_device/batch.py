"""An Arrow batch on a GPU, as other libraries take one."""

from __future__ import annotations

import copy
from collections.abc import Iterator, Mapping
from typing import Any, NoReturn

import numpy as np
import pyarrow as pa

from weft import _arrow
from weft._device import columns, gpus
from weft._device.buffer import DeviceBuffer
from weft._device.columns import CArray, Columns
from weft._device.spans import Span
from weft._line import Reply
from weft._memory import Range


class DeviceBatch:
    """A read-only batch on the task's GPU, with Arrow's `__arrow_c_device_array__`.

    It is valid for as long as this, or anything made from it, is referred to.
    """

    def __init__(self, reply: Reply, buffers: list[Span]) -> None:
        self.schema: pa.Schema = _arrow.schema_of(reply)
        self.num_rows: int = reply["rows"]
        self._reply = reply
        self._columns = Columns(self.schema, self.num_rows, reply["columns"], buffers)
        self._gpu = (buffers and buffers[0].gpu) or gpus.of_task()

    def column(self, name: str) -> DeviceBuffer:
        """A column of numbers; a fixed-size list of them adds a dimension."""
        number = self._number(name)
        kind, tree = self.schema.field(number).type, self._columns.trees[number]
        shape = [self.num_rows]
        while tree["nulls"] == 0 and pa.types.is_fixed_size_list(kind):
            shape.append(kind.list_size)
            kind, tree = kind.value_type, tree["children"][0]
        if tree["nulls"] != 0:
            raise ValueError(f"Column {name!r} may have nulls; use buffers()")
        if not (pa.types.is_integer(kind) or pa.types.is_floating(kind)):
            raise TypeError(f"Column {name!r} holds {kind}; use buffers()")
        size = int(np.prod(shape)) * kind.bit_width // 8
        data = self._columns.buffers[tree["buffers"][1]].part(0, size)
        letter = "f" if pa.types.is_floating(kind) else str(kind)[0]
        return DeviceBuffer(data, tuple(shape), f"{letter}{kind.bit_width // 8}")

    def buffers(self, name: str) -> list[DeviceBuffer]:
        """Any column's bytes in Arrow's order, its children's after its own."""
        found = [
            self._columns.buffers[number]
            for tree in _nodes([self._columns.trees[self._number(name)]])
            for number in tree["buffers"]
        ]
        return [DeviceBuffer(span, (span.length,), np.uint8) for span in found]

    def copy_to_host(self) -> pa.RecordBatch:
        pieces = [span.to_host() for span in self._columns.buffers]
        return _arrow.batch_on(pieces, self._reply)

    def __len__(self) -> int:
        return self.num_rows

    def __bool__(self) -> bool:
        return True

    def __arrow_c_schema__(self) -> object:
        return self.schema.__arrow_c_schema__()

    def __arrow_c_device_array__(
        self, requested_schema: object = None, **options: object
    ) -> tuple[object, object]:
        """In its own schema. The data is complete, so there is no event to wait for."""
        if unknown := [name for name, value in options.items() if value is not None]:
            raise NotImplementedError(f"Weft does not know the options {unknown}")
        shadow = self._shadow()
        if not hasattr(shadow, "__arrow_c_device_array__"):
            raise NotImplementedError("Arrow's device interface needs pyarrow 17")
        schema, capsule = shadow.__arrow_c_device_array__()
        whole = columns.device_array_in(capsule)
        whole.device_type, whole.device_id = self._gpu.dlpack_device
        root = {"length": self.num_rows, "nulls": 0, "buffers": []}
        self._amend(whole.array, {**root, "children": self._columns.trees})
        return schema, capsule

    def __reduce__(self) -> NoReturn:
        raise TypeError(
            "A DeviceBatch cannot be pickled. Send weft.share() of it, or its "
            "copy_to_host()"
        )

    def __repr__(self) -> str:
        return f"DeviceBatch({self.num_rows} rows of {self.schema.names})"

    def _shadow(self) -> pa.RecordBatch:
        """No rows, on buffers that keep this alive. pyarrow makes the structs from it."""
        trees = copy.deepcopy(self._columns.trees)
        for tree in _nodes(trees):
            tree["length"] = 0
        zeros = np.zeros(1, np.int64)
        piece = np.asarray(Range(zeros.ctypes.data, zeros.nbytes, (zeros, self)))
        empty = {**self._reply, "rows": 0, "columns": trees}
        return _arrow.batch_on([piece] * len(self._columns.buffers), empty)

    def _amend(self, array: CArray, tree: Reply) -> None:
        array.length, array.null_count = tree["length"], tree["nulls"]
        for place, number in enumerate(tree["buffers"]):
            array.buffers[place] = self._columns.buffers[number].address
        for place, child in enumerate(tree["children"]):
            self._amend(array.children[place][0], child)

    def _number(self, name: str) -> int:
        number: int = self.schema.get_field_index(name)
        if number < 0:
            raise KeyError(f"{name!r} is not exactly one of {self.schema.names}")
        return number


def columns_of(batch: Any) -> Columns:
    """Of Arrow data on the host or a GPU, or of a dictionary of arrays."""
    if isinstance(batch, DeviceBatch):
        return batch._columns
    if isinstance(batch, Mapping):
        return columns.of_arrays(batch)
    protocols = ("__arrow_c_device_array__", "__arrow_c_array__")
    if isinstance(batch, pa.Table) or any(hasattr(batch, each) for each in protocols):
        return columns.of_arrow(batch)
    raise TypeError(
        "A batch must be Arrow's, or a dictionary of arrays, not a "
        + type(batch).__name__
    )


def _nodes(trees: list[Reply]) -> Iterator[Reply]:
    for tree in trees:
        yield tree
        yield from _nodes(tree["children"])
