"""Plays another GPU library on the stand-in drivers, whose queued work runs only when
something waits for it, and whose device addresses fault if the host touches them."""

import ctypes
import os
import struct
import time
from ctypes import byref
from ctypes import c_uint64 as u64

import numpy as np


def library(name="cuda"):
    return os.environ["WEFT_TEST_STAND_IN_" + name]


def settings(name="cuda"):
    return {
        "spark.weft.transports": name + ",shm,spark",
        "spark.weft.library.path": os.path.dirname(library(name)),
    }


def counter(name, driver=None):
    function = (driver or ctypes.CDLL(library())).stand_in_counter
    function.restype = ctypes.c_int64
    return function(name.encode())


def eventually(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def _capsule_call(name, *types):
    return ctypes.PYFUNCTYPE(*types)((name, ctypes.pythonapi))


def _struct_in(capsule):
    name = _capsule_call("PyCapsule_GetName", ctypes.c_char_p, ctypes.py_object)(
        capsule
    )
    pointer = _capsule_call(
        "PyCapsule_GetPointer", ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p
    )(capsule, name)
    return pointer, name == b"dltensor_versioned"


def describe(capsule):
    pointer, is_versioned = _struct_in(capsule)
    flags = u64.from_address(pointer + 24).value if is_versioned else None
    tensor = ctypes.string_at(pointer + 32 * is_versioned, 32)
    data, *device, dimensions, code, bits, _, shape = struct.unpack("QiiiBBHQ", tensor)
    lengths = list((ctypes.c_int64 * dimensions).from_address(shape))
    return {
        "data": data,
        "device": device,
        "type": [code, bits],
        "shape": lengths,
        "flags": flags,
    }


def peek(address, size, name="cuda"):
    """What a kernel would read now."""
    gpu_bytes = ctypes.CDLL(library(name)).gpu_bytes
    gpu_bytes.restype = ctypes.c_void_p
    host = gpu_bytes(u64(address), u64(size))
    assert host, "not mapped"
    return ctypes.string_at(host, size)


class Stream:
    def __init__(self, ordinal=0):
        self.ordinal = ordinal
        self._driver = ctypes.CDLL(library())
        self._context = u64()
        assert self._driver.cuInit(0) == 0
        assert self._driver.cuDevicePrimaryCtxRetain(byref(self._context), ordinal) == 0
        self.handle = self.make("cuStreamCreate", 1)

    def call(self, name, *arguments):
        self._driver.cuCtxPushCurrent_v2(self._context)
        code = getattr(self._driver, name)(*arguments)
        self._driver.cuCtxPopCurrent_v2(byref(u64()))
        return code

    def make(self, name, *arguments):
        result = u64()
        assert self.call(name, byref(result), *arguments) == 0
        return result.value

    def fill(self, address, byte, size):
        """Returns the driver's code."""
        return self.call(
            "cuMemsetD8Async", u64(address), byte, u64(size), u64(self.handle)
        )

    def copy(self, to, source, size):
        ends = map(u64, (to, source, size, self.handle))
        assert self.call("cuMemcpyDtoDAsync_v2", *ends) == 0

    def finish(self):
        assert self.call("cuStreamSynchronize", u64(self.handle)) == 0


class Filled:
    """An array whose kernel has not run yet."""

    def __init__(self, byte, shape, ordinal=0, dtype=np.uint8):
        self.stream = Stream(ordinal)
        self.shape, self.dtype = shape, np.dtype(dtype)
        self.size = int(np.prod(shape)) * self.dtype.itemsize
        self.address = self.stream.make("cuMemAlloc_v2", u64(self.size))
        assert self.stream.fill(self.address, byte, self.size) == 0

    def __del__(self):
        self.stream.call("cuMemFree_v2", u64(self.address))


class ByInterface(Filled):
    strides = None

    @property
    def __cuda_array_interface__(self):
        return {
            "version": 3,
            "shape": self.shape,
            "typestr": self.dtype.str,
            "data": (self.address, False),
            "strides": self.strides,
            "stream": self.stream.handle,
        }


class ByDlpack(Filled):
    def __dlpack_device__(self):
        return 2, self.stream.ordinal

    def __dlpack__(self, *, stream, max_version=None):
        event = u64(self.stream.make("cuEventCreate", 2))
        assert self.stream.call("cuEventRecord", event, u64(self.stream.handle)) == 0
        assert self.stream.call("cuStreamWaitEvent", u64(stream), event, 0) == 0
        shadow = np.empty(self.shape, self.dtype).view(_Owning)
        shadow.owner = self
        capsule = shadow.__dlpack__(max_version=max_version)
        pointer, is_versioned = _struct_in(capsule)
        head = struct.pack("Qii", self.address, *self.__dlpack_device__())
        ctypes.memmove(pointer + 32 * is_versioned, head, len(head))
        return capsule


class ByOldDlpack(ByDlpack):
    def __dlpack__(self, stream):
        return super().__dlpack__(stream=stream)


class _Owning(np.ndarray):
    pass
