"""Reads and writes the heaps' files."""

from __future__ import annotations

import ctypes
import functools
import mmap
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from weft._errors import UnavailableError
from weft._line import Line, Reply, when_collected

Bytes = NDArray[np.uint8]

_MAP_NORESERVE = 0x4000
_MAP_FAILED = ctypes.c_void_p(-1).value
# Pieces that lie closer than this share a mapping.
_LONGEST_GAP = 64 << 10


class Loan:
    """The JVM keeps the memory until nothing refers to this."""

    def __init__(self, line: Line, reply: Reply) -> None:
        when_collected(self, line.end_loan, reply["id"])


class Range:
    """Addresses that NumPy can view. It keeps alive whatever they depend on."""

    def __init__(self, address: int, length: int, owner: object) -> None:
        self.owner = owner
        self.__array_interface__ = {
            "version": 3,
            "typestr": "|u1",
            "shape": (length,),
            "data": (address, False),
        }


def pieces_of(line: Line, reply: Reply) -> list[Bytes]:
    """A loan's pieces. They are mapped copy-on-write, so no write reaches the heap."""
    loan = Loan(line, reply)
    pieces = reply["pieces"]
    for number, file in enumerate(reply["files"]):
        own = [piece for piece in pieces if piece.get("file") == number]
        with _opened(file, os.O_RDONLY) as descriptor:
            for run in _runs(own):
                start = run[0]["offset"] // mmap.PAGESIZE * mmap.PAGESIZE
                length = max(map(_end, run)) - start
                mapped = _map(descriptor, start, length, loan, mmap.MAP_PRIVATE)
                for piece in run:
                    piece["bytes"] = mapped[piece["offset"] - start :][
                        : piece["length"]
                    ]
    return [np.asarray(piece["bytes"]) for piece in pieces]


def map_shared(file: Reply, offset: int, length: int) -> Bytes:
    """Writes reach the heap. The mapping keeps a retired region's pages."""
    start = offset // mmap.PAGESIZE * mmap.PAGESIZE
    with _opened(file, os.O_RDWR) as descriptor:
        whole = _map(
            descriptor, start, max(1, offset - start + length), None, mmap.MAP_SHARED
        )
    return whole[offset - start :][:length]


@contextmanager
def draft(line: Line, size: int, write: Callable[[Any], None]) -> Iterator[int]:
    """Has `write` put exactly `size` bytes into the heap, and yields their id."""
    reply = line.ask("draft", size=size)
    try:
        if reply["files"]:
            # Writing is faster than faulting in a fresh mapping, and takes no addresses.
            with (
                _opened(reply["files"][0], os.O_RDWR) as descriptor,
                open(descriptor, "r+b", closefd=False) as file,
            ):
                file.seek(reply["pieces"][0]["offset"])
                write(_Bounded(file, size))
        else:
            with line.filling(reply["id"]) as stream:
                write(_Bounded(stream, size))
        yield reply["id"]
    finally:
        line.end(reply["id"])


class _Bounded:
    """Keeps a writer within its draft, since other data lies right after it."""

    closed = False

    def __init__(self, target: BinaryIO, size: int) -> None:
        self._target = target
        self._left = size

    def write(self, data: Any) -> int:
        self._left -= memoryview(data).nbytes
        if self._left < 0:
            raise BufferError("The value grew while it was being shared")
        return self._target.write(data)


@contextmanager
def _opened(file: Reply, mode: int) -> Iterator[int]:
    lost = "the value is lost: the process that held it has ended"
    try:
        descriptor = os.open(file["path"], mode | os.O_NONBLOCK | os.O_NOCTTY)
    except FileNotFoundError as failure:
        raise UnavailableError(lost) from failure
    try:
        header = bytes.fromhex(file["header"])
        if os.pread(descriptor, len(header), 0) != header:
            raise UnavailableError(lost)
        yield descriptor
    finally:
        os.close(descriptor)


def _end(piece: Reply) -> int:
    return int(piece["offset"] + piece["length"])


def _runs(pieces: list[Reply]) -> list[list[Reply]]:
    runs: list[list[Reply]] = []
    end = 0
    for piece in sorted(pieces, key=lambda piece: piece["offset"]):
        if not runs or piece["offset"] - end > _LONGEST_GAP:
            runs.append([])
        runs[-1].append(piece)
        end = max(end, _end(piece))
    return runs


@functools.cache
def _libc() -> ctypes.CDLL:
    libc = ctypes.CDLL(None, use_errno=True)
    address, size, number = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int
    libc.mmap.restype = address
    libc.mmap.argtypes = [address, size, number, number, number, ctypes.c_int64]
    libc.munmap.argtypes = [address, size]
    return libc


def _map(
    descriptor: int, offset: int, length: int, loan: Loan | None, sharing: int
) -> Bytes:
    # Python's own mmap would hold a descriptor for each mapping.
    address = _libc().mmap(
        None,
        length,
        mmap.PROT_READ | mmap.PROT_WRITE,
        sharing | _MAP_NORESERVE,
        descriptor,
        offset,
    )
    if address == _MAP_FAILED:
        raise MemoryError(
            f"Cannot map {length} bytes: {os.strerror(ctypes.get_errno())}. What a "
            "worker opens counts against spark.executor.pyspark.memory, if that is set"
        )
    mapped = Range(address, length, loan)
    when_collected(mapped, _libc().munmap, address, length)
    return np.asarray(mapped)
