"""A team's memory: one copy on each member, which all of them put to and get from."""

from __future__ import annotations

import math
import operator
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from weft import _memory
from weft._device import arrays, spans
from weft._device.buffer import DeviceBuffer
from weft._device.driver import DriverError, Gpu
from weft._device.regions import Use
from weft._device.spans import Span
from weft._errors import UnavailableError, WeftError
from weft._line import Reply
from weft._member import Member

# Of what the JVM copies for a member that Python cannot map.
_PIECE = 4 << 20


class SymmetricTensor:
    """An array of one shape on each member. Rows are counted along the first axis.

    A put or a get is complete when it returns.
    """

    def __init__(
        self,
        team: Member,
        reply: Reply,
        shape: tuple[int, ...],
        dtype: np.dtype[Any],
        gpu: Gpu | None,
    ) -> None:
        self.shape = shape
        self.dtype = dtype
        self.on_device = gpu is not None
        self._team = team
        self._id = reply["id"]
        self._gpu = gpu
        self._row_bytes = math.prod(shape[1:]) * dtype.itemsize
        self._closed = False
        self._copies = [self._map(place) for place in reply["copies"]]

    @property
    def local(self) -> Any:
        """This member's copy, writable: a NumPy array, or a `DeviceBuffer`."""
        own = self._copy(self._team.rank)
        if own is None:
            raise WeftError(
                "Python cannot map this heap. Add shm to spark.weft.transports, or use "
                "put and get"
            )
        return self._array_on(own, self.shape)

    def put(self, member: int, source: Any, start: int = 0) -> None:
        """Writes the rows of any array, on the host or a GPU, from row `start` on."""
        if isinstance(source, list | tuple):
            source = np.array(source, self.dtype)
        array = arrays.read(source)
        offset = self._offset_of(array, start)
        if target := self._copy(member):
            self._after_own_kernels(member)
            spans.copy([(target.part(offset, array.span.length), array.span)])
            return
        for at, piece in _pieces(array.span):
            data = piece.to_host()
            with _memory.draft(self._team.line, len(data), _writer(data)) as draft:
                self._ask("put", member, offset + at, draft=draft)

    def get(
        self, member: int, start: int = 0, stop: int | None = None, *, out: Any = None
    ) -> Any:
        """A copy of those rows, where the tensor lies, or in the array `out`."""
        start = operator.index(start)
        stop = self.shape[0] if stop is None else operator.index(stop)
        self._require_rows(start, stop)
        shape = (stop - start, *self.shape[1:])
        out = self._new(shape) if out is None else out
        self._read(member, start * self._row_bytes, self._span_to_fill(out, shape))
        return out

    def all_gather(self, *, out: Any = None) -> Any:
        """All members' copies, along a new first axis. Every member must call it."""
        shape = (self._team.size, *self.shape)
        out = self._new(shape) if out is None else out
        target = self._span_to_fill(out, shape)
        size = self.shape[0] * self._row_bytes
        self._team.barrier()
        for member in range(self._team.size):
            self._read(member, 0, target.part(member * size, size))
        self._team.barrier()
        return out

    def close(self) -> None:
        """An array from `local` stays valid. Harmless the second time."""
        if not self._closed:
            self._closed = True
            self._copies = [None] * len(self._copies)
            self._team.line.end(self._id)

    def __enter__(self) -> SymmetricTensor:  # noqa: PYI034
        return self

    def __exit__(self, *failure: object) -> None:
        self.close()

    def __repr__(self) -> str:
        where = "device" if self.on_device else "host"
        return f"SymmetricTensor({self.shape} of {self.dtype} on the {where})"

    def _map(self, place: Reply) -> Span | None:
        size = self.shape[0] * self._row_bytes
        if not size:
            return Span(0, 0, self._gpu)
        # Python may reach less than the JVM does, which then copies for it.
        with suppress(DriverError, UnavailableError, PermissionError):
            if "file" in place:
                data = _memory.map_shared(place["file"], place["offset"], size)
                return spans.of_array(data)
            if "region" in place and self._gpu:
                use = Use(self._gpu)
                start = use.map(place["region"], writable=True) + place["offset"]
                return Span(start, size, self._gpu, use)
        return None

    def _copy(self, member: int) -> Span | None:
        self._team.require_open()
        if self._closed:
            raise ValueError("The symmetric tensor is closed")
        if not 0 <= operator.index(member) < self._team.size:
            raise IndexError(f"A team of {self._team.size} has no member {member}")
        return self._copies[member]

    def _read(self, member: int, offset: int, target: Span) -> None:
        if source := self._copy(member):
            self._after_own_kernels(member)
            spans.copy([(target, source.part(offset, target.length))])
            return
        for at, piece in _pieces(target):
            reply = self._ask("get", member, offset + at, length=piece.length)
            (data,) = _memory.pieces_of(self._team.line, reply)
            spans.copy([(piece, spans.of_array(data))])

    def _after_own_kernels(self, member: int) -> None:
        if self._gpu and member == self._team.rank:
            self._gpu.order_after_all(self._gpu.stream)

    def _ask(self, op: str, member: int, offset: int, **fields: Any) -> Reply:
        self._copy(member)
        place = {"buffer": self._id, "member": operator.index(member), "offset": offset}
        return self._team.ask(op, **place, **fields)

    def _offset_of(self, array: arrays.Array, start: int) -> int:
        self._require_type(array)
        if array.shape == self.shape[1:]:
            rows = 1
        elif array.shape[1:] == self.shape[1:] and array.shape:
            rows = array.shape[0]
        else:
            raise ValueError(f"An array of shape {array.shape} is no rows of {self}")
        first = operator.index(start)
        self._require_rows(first, first + rows)
        return first * self._row_bytes

    def _span_to_fill(self, out: Any, shape: tuple[int, ...]) -> Span:
        array = arrays.in_place(out)
        self._require_type(array)
        if array.shape != shape or not array.writable:
            raise ValueError(f"out must be writable, and of the shape {shape}")
        return array.span

    def _require_type(self, array: arrays.Array) -> None:
        if array.dtype != self.dtype:
            raise TypeError(f"The array holds {array.dtype}, unlike {self}")

    def _require_rows(self, start: int, stop: int) -> None:
        if not 0 <= start <= stop <= self.shape[0]:
            raise IndexError(f"Rows {start} to {stop} do not lie in {self}")

    def _new(self, shape: tuple[int, ...]) -> Any:
        if self._gpu is None:
            return np.empty(shape, self.dtype)
        size = math.prod(shape) * self.dtype.itemsize
        return self._array_on(spans.allocate(self._gpu, size), shape)

    def _array_on(self, span: Span, shape: tuple[int, ...]) -> Any:
        if self._gpu:
            return DeviceBuffer(span, shape, self.dtype, writable=True)
        data = np.asarray(_memory.Range(span.address or 1, span.length, span))
        return data.view(self.dtype).reshape(shape)


class Signals:
    """Counters on each member. Whoever sees a value sees its sender's earlier puts."""

    def __init__(self, team: Member, words: SymmetricTensor) -> None:
        self._team = team
        self._words = words

    def set(self, member: int, value: int, index: int = 0) -> int:
        """Returns the value before."""
        self._team.finish_kernels()
        return self._ask("setSignal", member, index, value)

    def add(self, member: int, value: int = 1, index: int = 0) -> int:
        """Returns the value before."""
        self._team.finish_kernels()
        return self._ask("addToSignal", member, index, value)

    def wait(self, at_least: int = 1, index: int = 0) -> int:
        """For this member's own counter. Returns the value that it saw."""
        return self._ask("awaitSignal", self._team.rank, index, at_least)

    def _ask(self, op: str, member: int, index: int, value: int) -> int:
        index, value = operator.index(index), operator.index(value)
        if not 0 <= index < self._words.shape[0]:
            raise IndexError(f"There is no signal {index} of {self._words.shape[0]}")
        if not -(2**63) <= value < 2**63:
            raise OverflowError(f"A signal has 64 bits, too few for {value}")
        return int(self._words._ask(op, member, 8 * index, value=value)["value"])


def _pieces(span: Span) -> Iterator[tuple[int, Span]]:
    for start in range(0, span.length, _PIECE):
        yield start, span.part(start, min(_PIECE, span.length - start))


def _writer(data: _memory.Bytes) -> Any:
    return lambda file: file.write(data)
