"""Splits a value into a pickle and the buffers that stay in shared memory."""

from __future__ import annotations

import io
import sys
from pickle import PickleBuffer
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark.cloudpickle import CloudPickler

from weft import _arrow
from weft._memory import Range
from weft._tensors import is_plain_tensor, set_attributes, tensor_bytes, tensor_on


def split(value: object) -> tuple[bytes, list[memoryview]]:
    buffers: list[PickleBuffer] = []
    text = io.BytesIO()
    pickler = _Pickler(text, protocol=5, buffer_callback=buffers.append)
    pickler.tensors = {}
    pickler.dump(value)
    return text.getvalue(), [each.raw() for each in buffers]


class _TensorBytes:
    """Pickled once for all the tensors on it, so tied weights stay tied."""

    def __init__(self, tensor: Any) -> None:
        # Kept, so that no other tensor gets its address meanwhile.
        self.tensor = tensor
        self.buffer = PickleBuffer(tensor_bytes(tensor).data)

    def __reduce_ex__(self, protocol: Any) -> Any:
        return memoryview, (self.buffer,)


class _Pickler(CloudPickler):
    tensors: dict[Any, _TensorBytes]

    def reducer_override(self, value: Any) -> Any:
        is_array = type(value) in (np.ndarray, np.memmap)
        if is_array and not value.dtype.hasobject and value.nbytes:
            return self._reduce_array(np.asarray(value))
        if isinstance(value, pa.Array):
            # pyarrow pickles a slice with all of its parent's buffers.
            return _arrow.compact(value).__reduce__()
        if "torch" in sys.modules and is_plain_tensor(value):
            return self._reduce_tensor(value)
        return super().reducer_override(value)

    def _reduce_array(self, array: Any) -> Any:
        """NumPy itself keeps slices and dates inside the pickle."""
        order: Any = "F" if np.isfortran(array) else "C"
        data = np.ravel(array, order).view(np.uint8)
        # Pickle would open it read-only if this one is.
        alias = np.asarray(Range(data.ctypes.data, data.nbytes, data))
        arguments = (array.shape, array.dtype, PickleBuffer(alias.data), 0, None, order)
        return np.ndarray, arguments

    def _reduce_tensor(self, tensor: Any) -> Any:
        shape = tuple(tensor.shape)
        place = (tensor.data_ptr(), shape, tensor.stride(), tensor.dtype)
        if place not in self.tensors:
            self.tensors[place] = _TensorBytes(tensor)
        arguments = (tensor.dtype, shape, type(tensor), tensor.requires_grad)
        attributes = (vars(tensor) or None, None, None, set_attributes)
        return (tensor_on, (self.tensors[place], *arguments), *attributes)
