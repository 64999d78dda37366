"""Splits a value into a pickle and the arrays that lie on a GPU."""

from __future__ import annotations

import importlib
import io
import pickle
from collections import OrderedDict
from typing import Any, NamedTuple

import numpy as np

from weft import _pickling, _tensors
from weft._device import arrays
from weft._device.buffer import DeviceBuffer
from weft._device.spans import Span
from weft._errors import WeftError


class Split(NamedTuple):
    text: bytes
    buffers: list[memoryview]
    parts: list[Span]


def split(value: object, asked: bool) -> Split:
    """Unless the device was `asked` for, takes only what opens as its own type."""
    found = _Pickler(uploads=False).split(value, marks=asked)
    if asked and not found.parts:
        found = _Pickler(uploads=True).split(value, marks=True)
    return found


def load(text: memoryview, buffers: list[Any], parts: list[Span]) -> Any:
    """Parts on the host give CPU tensors and NumPy arrays."""
    unpickler = _Unpickler(io.BytesIO(text), buffers=buffers)
    unpickler.parts = parts
    return unpickler.load()


class _Unpickler(pickle.Unpickler):
    parts: list[Span]

    def persistent_load(self, number: int) -> Span:
        return self.parts[number]


class _Marked:
    """An array that the value names directly, and so can do without its type."""

    def __init__(self, array: object) -> None:
        self.array = array


class _Pickler(_pickling.Pickler):
    def __init__(self, uploads: bool) -> None:
        super().__init__()
        self._uploads = uploads
        self._numbers: dict[Span, int] = {}
        self._tensors: dict[object, tuple[Any, Span]] = {}
        self._statistics: set[int] = set()

    def split(self, value: object, marks: bool) -> Split:
        text, buffers = self.run(self._mark(value, {}) if marks else value)
        return Split(text, buffers, list(self._numbers))

    def persistent_id(self, value: object) -> int | None:
        if type(value) is not Span:
            return None
        return self._numbers.setdefault(value, len(self._numbers))

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, _Marked | DeviceBuffer):
            array = arrays.read(value.array if isinstance(value, _Marked) else value)
            return _buffer_on, (array.span, array.shape, array.dtype)
        if arrays.is_cupy(value):
            array = arrays.read(value)
            return _cupy_on, (array.span, array.shape, array.dtype)
        if _tensors.is_tensor(value) and not value.is_meta:
            if self._uploads or value.device.type != "cpu":
                return self._reduce_device_tensor(value)
        elif _tensors.keeps_statistics(value):
            self._statistics.update(map(id, value.buffers(recurse=False)))
        return super().reducer_override(value)

    def _mark(self, value: Any, seen: dict[int, Any]) -> Any:
        if id(value) in seen:
            return seen[id(value)]
        seen[id(value)] = marked = value
        if type(value) in (dict, OrderedDict, list, tuple):
            is_named = isinstance(value, dict)
            items = list(value.values() if is_named else value)
            new = [self._mark(item, seen) for item in items]
            if any(old is not each for old, each in zip(items, new, strict=True)):
                marked = type(value)(zip(value, new, strict=True) if is_named else new)
        elif type(value) in (np.ndarray, np.memmap):
            if self._uploads and value.dtype.kind in "biufc":
                marked = _Marked(value)
        elif not (_tensors.is_tensor(value) or arrays.is_cupy(value)):
            marked = _Marked(value) if arrays.is_on_device(value) else value
        seen[id(value)] = marked
        return marked

    def _reduce_device_tensor(self, tensor: Any) -> Any:
        _tensors.require_dense(tensor)
        # In the order of its memory, so that channels_last needs no copy, and is kept.
        axes = sorted(range(tensor.ndim), key=lambda axis: -tensor.stride(axis))
        place = _tensors.place_of(tensor)
        if place not in self._tensors:
            data = _tensors.flat_bytes(tensor.detach().permute(axes))
            self._tensors[place] = (tensor, arrays.read(data).span)
        form = (tensor.dtype, tuple(tensor.shape), axes, id(tensor) in self._statistics)
        return _tensors.reduced(tensor, _tensor_on, (self._tensors[place][1], *form))


def _buffer_on(span: Span, shape: tuple[int, ...], dtype: Any) -> Any:
    if span.gpu is None:
        return span.to_host().view(dtype).reshape(shape)
    return DeviceBuffer(span, shape, dtype)


def _cupy_on(span: Span, shape: tuple[int, ...], dtype: Any) -> Any:
    array = _buffer_on(span, shape, dtype)
    if span.gpu is None:
        return array
    cupy = importlib.import_module("cupy")
    with cupy.cuda.Device(span.gpu.ordinal):
        return cupy.from_dlpack(array) if span.length else cupy.empty(shape, dtype)


def _tensor_on(
    span: Span, dtype: Any, shape: tuple[int, ...], axes: list[int], is_private: bool
) -> Any:
    torch = _tensors.torch()
    if span.gpu and not torch.cuda.is_available():
        raise WeftError(
            "This PyTorch cannot use a GPU. Install one that can, or use copy_to_host()"
        )
    if not span.length:
        device = f"cuda:{span.gpu.ordinal}" if span.gpu else "cpu"
        return torch.empty(shape, dtype=dtype, device=device)
    data = torch.from_dlpack(_buffer_on(span, (span.length,), np.uint8))
    stored = data.view(dtype).reshape([shape[axis] for axis in axes])
    tensor = stored.permute([axes.index(axis) for axis in range(len(axes))])
    return tensor.clone() if is_private else tensor
