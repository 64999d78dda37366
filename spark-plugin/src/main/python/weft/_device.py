"""Arrow batches in device memory, for DLPack's consumers."""

from __future__ import annotations

import ctypes
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from weft import _arrow, _gpu, _line
from weft._line import Reply, when_collected
from weft._memory import Loan, Range

_capsule_pointer = ctypes.PYFUNCTYPE(
    ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p
)(("PyCapsule_GetPointer", ctypes.pythonapi))


class DeviceBuffer:
    """Memory on the GPU, for `torch.from_dlpack` and the like. Kernels must not write.

    It is valid for as long as this, or anything made from it, is referred to.
    """

    def __init__(self, shadow: Any, gpu: _gpu.Gpu) -> None:
        # A NumPy array at the device's address, whose elements the host never touches.
        self.__shadow: NDArray[Any] = shadow
        self._device = (gpu.dlpack_type, gpu.ordinal)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.__shadow.shape)

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.__shadow.dtype

    @property
    def nbytes(self) -> int:
        return int(self.__shadow.nbytes)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self._device

    def __dlpack__(
        self,
        *,
        stream: Any = None,
        max_version: Any = None,
        dl_device: Any = None,
        copy: bool | None = None,
    ) -> Any:
        """The data is complete, so no stream has to wait for it."""
        if copy or (dl_device is not None and tuple(dl_device) != self._device):
            raise BufferError("Weft lends device memory only where it lies")
        # NumPy makes the struct and its deleter. The device follows the data's address.
        capsule = self.__shadow.__dlpack__()
        tensor = _capsule_pointer(capsule, b"dltensor")
        device = (ctypes.c_int32 * 2).from_address(tensor + 8)
        device[0], device[1] = self._device
        return capsule


class DeviceBatch:
    """A batch on the GPU of the Spark process beside this one."""

    def __init__(self, reply: Reply, loan: Loan) -> None:
        self.schema: pa.Schema = _arrow.schema_of(reply)
        self.num_rows: int = reply["rows"]
        self._trees = reply["columns"]
        self._gpu = _gpu.of(reply["device"])
        self._ranges = _ranges(reply["pieces"], self._gpu, loan)

    def column(self, name: str) -> DeviceBuffer:
        """A column of numbers; a fixed-size list of them adds a dimension."""
        number = self._number(name)
        kind, tree = self.schema.field(number).type, self._trees[number]
        shape = [self.num_rows]
        while tree["nulls"] == 0 and pa.types.is_fixed_size_list(kind):
            shape.append(kind.list_size)
            kind, tree = kind.value_type, tree["children"][0]
        if tree["nulls"] != 0:
            raise ValueError(f"Column {name!r} may have nulls; use buffers()")
        if not (pa.types.is_integer(kind) or pa.types.is_floating(kind)):
            raise TypeError(f"Column {name!r} holds {kind}; use buffers()")
        data = self._ranges[tree["buffers"][1]]
        shadow = np.ndarray(shape, kind.to_pandas_dtype(), np.asarray(data))
        return DeviceBuffer(shadow, self._gpu)

    def buffers(self, name: str) -> list[DeviceBuffer]:
        """Any column's bytes in Arrow's order, its children's after its own."""
        return [
            DeviceBuffer(np.asarray(self._ranges[number]), self._gpu)
            for number in _buffers_of(self._trees[self._number(name)])
        ]

    def __repr__(self) -> str:
        return f"DeviceBatch({self.num_rows} rows of {self.schema.names})"

    def _number(self, name: str) -> int:
        number: int = self.schema.get_field_index(name)
        if number < 0:
            raise KeyError(f"{name!r} is not exactly one of {self.schema.names}")
        return number


def open_batch(descriptor: str) -> DeviceBatch:
    line = _line.current()
    reply = line.ask("openOnDevice", descriptor=descriptor)
    return DeviceBatch(reply, Loan(line, reply))


class _Slab:
    """One use of a JVM's allocation, which ends before the loan does."""

    def __init__(self, gpu: _gpu.Gpu, handle: str, loan: Loan) -> None:
        self.address = gpu.open(handle)
        self.loan = loan
        when_collected(self, gpu.close, handle)


def _ranges(pieces: list[Reply], gpu: _gpu.Gpu, loan: Loan) -> list[Any]:
    handles = {piece["handle"] for piece in pieces if piece["length"]}
    slabs = {handle: _Slab(gpu, handle, loan) for handle in handles}

    def range_of(piece: Reply) -> Any:
        if not piece["length"]:
            return np.empty(0, np.uint8)
        slab = slabs[piece["handle"]]
        return Range(slab.address + piece["offset"], piece["length"], slab)

    return [range_of(piece) for piece in pieces]


def _buffers_of(tree: Reply) -> Iterator[int]:
    yield from tree["buffers"]
    for child in tree["children"]:
        yield from _buffers_of(child)
