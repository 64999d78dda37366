"""Opens a JVM's device memory in this process, by its IPC handle."""

from __future__ import annotations

import ctypes
import os
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from weft._errors import WeftError
from weft._line import Reply

_LAZY_PEER_ACCESS = 1


class _IpcHandle(ctypes.Structure):
    _fields_ = (("bytes", ctypes.c_ubyte * 64),)


class Gpu(ABC):
    """The device of the JVM beside this process, in its primary context."""

    libraries: tuple[str, ...]
    prefix: str
    wait_call: str
    dlpack_type: int

    def __init__(self, device: Reply) -> None:
        self._library = self._load(device["libraryPath"])
        self._pid = os.getpid()
        # A driver refuses to open a handle twice. Reentrant, for finalizers.
        self._lock = threading.RLock()
        self._open: dict[str, tuple[int, int]] = {}
        self.ordinal = self._find(device)

    def open(self, handle: str) -> int:
        """Returns the allocation's address. Each call needs a `close`."""
        with self._lock:
            address, uses = self._open.get(handle, (0, 0))
            if uses == 0:
                value = _IpcHandle.from_buffer_copy(bytes.fromhex(handle))
                with self._current():
                    address = self._import(value)
            self._open[handle] = (address, uses + 1)
            return address

    def close(self, handle: str) -> None:
        """First waits for this process's kernels, which may be reading the memory."""
        if os.getpid() != self._pid:
            return
        with self._lock, suppress(WeftError), self._current():
            address, uses = self._open.pop(handle)
            if uses > 1:
                self._open[handle] = (address, uses - 1)
            self._call(self.wait_call)
            if uses == 1:
                self._call("IpcCloseMemHandle", ctypes.c_uint64(address))

    @contextmanager
    def _current(self) -> Iterator[None]:
        self._enter()
        try:
            yield
        finally:
            self._leave()

    @abstractmethod
    def _enter(self) -> None: ...

    @abstractmethod
    def _leave(self) -> None: ...

    @abstractmethod
    def _start(self) -> int:
        """Returns the number of devices."""

    @abstractmethod
    def _import(self, handle: _IpcHandle) -> int: ...

    def _load(self, folders: list[str]) -> ctypes.CDLL:
        for folder in (*folders, ""):
            for name in self.libraries:
                with suppress(OSError):
                    return ctypes.CDLL(os.path.join(folder, name))
        raise WeftError(f"Python cannot load {' or '.join(self.libraries)}")

    def _find(self, device: Reply) -> int:
        """This process may number the devices otherwise than the JVM does."""
        ordinals = range(self._start())
        for ordinal in sorted(ordinals, key=lambda each: each != device["ordinal"]):
            address = ctypes.create_string_buffer(64)
            self._call("DeviceGetPCIBusId", address, len(address), ordinal)
            if address.value.decode().lower() == device["pciAddress"].lower():
                return ordinal
        raise WeftError(f"Python cannot see the GPU at {device['pciAddress']}")

    def _call(self, name: str, *arguments: Any) -> None:
        code = getattr(self._library, self.prefix + name)(*arguments)
        if code != 0:
            raise WeftError(f"{self.prefix}{name} failed with code {code}")

    def _get(self, name: str, kind: Any, *arguments: Any) -> int:
        result = kind()
        self._call(name, ctypes.byref(result), *arguments)
        return int(result.value)


class _Cuda(Gpu):
    libraries = ("libcuda.so.1",)
    prefix = "cu"
    wait_call = "CtxSynchronize"
    dlpack_type = 2

    def __init__(self, device: Reply) -> None:
        super().__init__(device)
        own = self._get("DeviceGet", ctypes.c_int, self.ordinal)
        self._context = self._get("DevicePrimaryCtxRetain", ctypes.c_uint64, own)

    def _enter(self) -> None:
        self._call("CtxPushCurrent_v2", ctypes.c_uint64(self._context))

    def _leave(self) -> None:
        self._get("CtxPopCurrent_v2", ctypes.c_uint64)

    def _start(self) -> int:
        self._call("Init", 0)
        return self._get("DeviceGetCount", ctypes.c_int)

    def _import(self, handle: _IpcHandle) -> int:
        return self._get(
            "IpcOpenMemHandle_v2", ctypes.c_uint64, handle, _LAZY_PEER_ACCESS
        )


class _Hip(Gpu):
    libraries = ("libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5")
    prefix = "hip"
    wait_call = "DeviceSynchronize"
    dlpack_type = 10

    def __init__(self, device: Reply) -> None:
        super().__init__(device)
        self._outer: list[int] = []

    def _enter(self) -> None:
        self._outer.append(self._get("GetDevice", ctypes.c_int))
        self._call("SetDevice", self.ordinal)

    def _leave(self) -> None:
        self._call("SetDevice", self._outer.pop())

    def _start(self) -> int:
        return self._get("GetDeviceCount", ctypes.c_int)

    def _import(self, handle: _IpcHandle) -> int:
        # Releases up to 5.2 insist on 0 for the same flag.
        with suppress(WeftError):
            return self._get("IpcOpenMemHandle", ctypes.c_uint64, handle, 0)
        return self._get("IpcOpenMemHandle", ctypes.c_uint64, handle, _LAZY_PEER_ACCESS)


_gpus: dict[tuple[int, str, str], Gpu] = {}
_gpus_lock = threading.Lock()


def of(device: Reply) -> Gpu:
    key = (os.getpid(), device["transport"], device["pciAddress"])
    with _gpus_lock:
        if key not in _gpus:
            _gpus[key] = (_Cuda if device["transport"] == "cuda" else _Hip)(device)
        return _gpus[key]
