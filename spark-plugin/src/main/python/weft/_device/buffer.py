"""An array on a GPU, as other libraries take one."""

from __future__ import annotations

import operator
from typing import Any, NoReturn, cast

import numpy as np
from numpy.typing import NDArray

from weft._device import dlpack, spans
from weft._device.driver import Gpu
from weft._device.spans import Span
from weft._memory import Range

_UNORDERED = -1
_HAS_VERSIONS = np.lib.NumpyVersion(np.__version__) >= "2.1.0"


class DeviceBuffer:
    """A contiguous array on the GPU, for `torch.from_dlpack`, `cupy.asarray` and so on.

    It is valid for as long as this, or anything made from it, is referred to. Kernels
    must not write to it unless it is `writable`.
    """

    def __init__(
        self, span: Span, shape: tuple[int, ...], dtype: Any, writable: bool = False
    ) -> None:
        self._span = span
        self._gpu = cast(Gpu, span.gpu)
        self.shape = tuple(shape)
        self.dtype: np.dtype[Any] = np.dtype(dtype)
        self.nbytes = span.length
        self.writable = writable

    def copy_to_host(self) -> NDArray[Any]:
        return self._ready().to_host().view(self.dtype).reshape(self.shape)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self._gpu.dlpack_device

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        device = self._gpu.dlpack_device
        if dl_device is not None and tuple(dl_device) != device:
            if dl_device[0] != dlpack.CPU or copy is False:
                raise BufferError(
                    f"The array lies on device {device}, and Weft copies it only there "
                    "or to the host"
                )
            return _capsule(self.copy_to_host(), max_version, dlpack.IS_COPIED)
        consumer = self._handle_of(stream)
        span, flags = self._span, 0 if self.writable else dlpack.READ_ONLY
        if copy:
            span, flags = spans.allocate(self._gpu, self.nbytes), dlpack.IS_COPIED
            spans.copy([(span, self._ready())])
        elif self.writable and consumer != _UNORDERED:
            # Any library may have written it. What is read-only has long been complete.
            self._gpu.order_after_all(consumer)
        # NumPy makes the struct and its deleter, and never touches the elements.
        shadow = np.asarray(Range(span.address or 1, span.length, span))
        capsule = _capsule(
            shadow.view(self.dtype).reshape(self.shape), max_version, flags
        )
        tensor = dlpack.tensor_in(capsule)
        tensor.data, tensor.byte_offset = span.address if span.length else 0, 0
        tensor.device[:] = device
        return capsule

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        if self._gpu.dlpack_device[0] != dlpack.CUDA:
            raise AttributeError("An array on an AMD GPU has only DLPack")
        self._ready()
        return {
            "version": 3,
            "shape": self.shape,
            "typestr": self.dtype.str,
            "data": (self._span.address if self.nbytes else 0, not self.writable),
            "strides": None,
            "stream": self._gpu.stream if self.writable else None,
        }

    def __reduce__(self) -> NoReturn:
        raise TypeError(
            "A DeviceBuffer cannot be pickled. Send weft.share() of it, or its "
            "copy_to_host()"
        )

    def __repr__(self) -> str:
        return f"DeviceBuffer({self.shape} of {self.dtype} on GPU {self._gpu.ordinal})"

    def _ready(self) -> Span:
        """For Weft's stream."""
        if self.writable:
            self._gpu.order_after_all(self._gpu.stream)
        return self._span

    def _handle_of(self, stream: int | None) -> int:
        if stream is None:
            return 0
        is_cuda = self._gpu.dlpack_device[0] == dlpack.CUDA
        number = operator.index(stream)
        if number < _UNORDERED or number in ((0,) if is_cuda else (1, 2)):
            raise ValueError(f"DLPack has no stream {number} on this kind of GPU")
        return number


def _capsule(array: Any, max_version: tuple[int, int] | None, flags: int) -> Any:
    version = {"max_version": max_version} if _HAS_VERSIONS else {}
    capsule = array.__dlpack__(**version)
    dlpack.set_flags(capsule, flags)
    return capsule
