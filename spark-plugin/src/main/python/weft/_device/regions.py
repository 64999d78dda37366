"""Maps the JVMs' device regions, and lets go of memory once no kernel can be using it."""

from __future__ import annotations

import os
import queue
import socket
import threading
from contextlib import ExitStack, suppress

from weft._device.driver import Gpu
from weft._errors import UnavailableError, WeftError
from weft._line import when_collected

_PATIENCE_SECONDS = 30
_CHECK_SECONDS = 0.5
_LOST = "the value is lost: the process that held it has ended, or has released it"


class Use:
    """Keeps things until it is collected, and the work queued by then has ended."""

    def __init__(self, gpu: Gpu, *things: object) -> None:
        self._gpu = gpu
        self._things = list(things)
        # A finalizer runs in any thread at any time, so it must not wait for the GPU.
        when_collected(self, _ended.put, (gpu, self._things))
        _start_reaper()

    def map(self, key: str, writable: bool) -> int:
        """The address of the region that the JVM calls so."""
        with _lock:
            if (self._gpu, key) not in _regions:
                _regions[self._gpu, key] = _Region(self._gpu, key)
            region = _regions[self._gpu, key]
            self._things.append(region)
            return region.address(writable)


class _Region:
    """The client of the JVM's RegionServer, whose connection keeps the memory."""

    def __init__(self, gpu: Gpu, key: str) -> None:
        token, size, _, server = key.split(" ", 3)
        self._gpu = gpu
        self._size = int(size)
        self._addresses: dict[bool, int] = {}
        self._ends = ExitStack()
        when_collected(self, _close, self._ends)
        self._owner = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self._ends.callback(self._owner.close)
        reply, descriptors = self._ask(server, token)
        try:
            if reply[:1] == b"D" and descriptors:
                self._handle = gpu.import_file(descriptors[0])
                self._ends.callback(gpu.release, self._handle)
            elif reply[:1] == b"I":
                address = gpu.open_ipc(reply[1:], self._ends)
                self._addresses = {False: address, True: address}
            else:
                reason = reply[1:].decode() or "this process is out of descriptors"
                raise WeftError(f"Cannot open device memory: {reason}")
        finally:
            for descriptor in descriptors:
                os.close(descriptor)

    def address(self, writable: bool) -> int:
        if writable not in self._addresses:
            with ExitStack() as ends:
                address = self._gpu.map(self._handle, self._size, writable, ends)
                self._ends.push(ends.pop_all())
            self._addresses[writable] = address
        return self._addresses[writable]

    def is_retired(self) -> bool:
        try:
            self._owner.recv(1)
        except OSError as failure:
            return not isinstance(failure, BlockingIOError)
        return True

    def _ask(self, server: str, token: str) -> tuple[bytes, list[int]]:
        self._owner.settimeout(_PATIENCE_SECONDS)
        try:
            self._owner.connect("\0" + server[1:] if server[0] == "@" else server)
            self._owner.send(token.encode())
            reply, descriptors, _, _ = socket.recv_fds(self._owner, 4096, 1)
        except OSError as failure:
            raise UnavailableError(f"{_LOST} ({failure})") from failure
        if not reply:
            raise UnavailableError(_LOST)
        self._owner.setblocking(False)
        return reply, descriptors


# Until their owners retire them, since mapping takes far longer than opening a value.
_regions: dict[tuple[Gpu, str], _Region] = {}
_lock = threading.RLock()
_ended: queue.SimpleQueue[tuple[Gpu, list[object]]] = queue.SimpleQueue()
_reaper: threading.Thread | None = None


def _close(ends: ExitStack) -> None:
    with suppress(WeftError):  # as after a kernel's fault, or a fork
        ends.close()


def _start_reaper() -> None:
    global _reaper
    with _lock:
        if _reaper is None:
            _reaper = threading.Thread(target=_reap, name="weft-device", daemon=True)
            _reaper.start()


def _reap() -> None:
    while True:
        _let_go_of_ended()
        _forget_retired()


def _let_go_of_ended() -> None:
    with suppress(queue.Empty):
        ended = [_ended.get(timeout=_CHECK_SECONDS)]
        ended += [_ended.get() for _ in range(_ended.qsize())]
        for gpu in {gpu for gpu, _ in ended}:
            with suppress(WeftError):  # A broken context runs no kernel.
                gpu.finish_all()
        for _, things in ended:
            things.clear()


def _forget_retired() -> None:
    for key, region in _regions.copy().items():
        if region.is_retired():
            with _lock:
                del _regions[key]


def _in_child() -> None:
    global _lock
    _lock = threading.RLock()


os.register_at_fork(after_in_child=_in_child)
