"""Tells one loader from another, by its code and by all that it refers to."""

from __future__ import annotations

import hashlib
import os
import pickle
import types
import weakref
from collections import deque
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from weft import _contents, _spark

_VIEWS = (memoryview, pickle.PickleBuffer)
_LONGEST_PATH = 4096
_MOST_TEXTS = 1000
_LARGE_WORK = 1000
_BYTES_PER_WORK = 256
_MOST_WALKS = 8


class _Part(NamedTuple):
    value: Any  # kept, so that nothing else gets its id
    digest: bytes
    work: int = 1
    is_data: bool = True
    has_large: bool = False


# By id, each with a glance at it.
_Large = dict[object, tuple[object, _Part]]

# A function may ask for each row, so a task remembers the large values of its last walks.
_by_task: weakref.WeakKeyDictionary[Any, deque[_Large]] = weakref.WeakKeyDictionary()


def of(*values: object) -> str:
    """The same in every process, for the same code and data. It reads each object once."""
    task = _spark.task()
    earlier: deque[_Large] = deque(maxlen=_MOST_WALKS)
    if task is not None:
        earlier = _by_task.setdefault(task, earlier)
    walk = _Walk(list(earlier))
    digest = walk.run(values)
    if walk.large:
        earlier.appendleft(walk.large)
    return digest.hex()


def texts_in(value: object) -> set[str]:
    """The strings and paths that it refers to, which may name files."""
    walk = _Walk([])
    walk.run([value])
    return walk.texts


class _Open:
    """A value whose contents are being read."""

    def __init__(self, value: Any) -> None:
        self.value = value
        self.parts: list[_Part] = []
        self.rest: Iterator[Any] = iter(())
        try:
            self.rest = iter(_contents.of(value))
        except _contents.NotData:
            self.parts.append(_plain(type(value).__name__)._replace(is_data=False))

    def close(self) -> _Part:
        value, parts = self.value, self.parts
        is_data = all(part.is_data for part in parts)
        if not is_data and _contents.is_of_a_library(value):
            parts = [_plain(each) for each in _contents.of_connection(value)]
        digests = [part.digest for part in parts]
        if type(value) in (set, frozenset):
            digests.sort()
        return _Part(
            value,
            _hash(b"".join(digests)),
            1 + sum(part.work for part in self.parts),
            is_data or isinstance(value, type | types.FunctionType),
            any(part.has_large for part in self.parts),
        )


class _Walk:
    """Digests depend on contents alone, since pickling may merge or part equal objects."""

    def __init__(self, earlier: Sequence[_Large]) -> None:
        self.texts: set[str] = set()
        self.large: _Large = {}
        self._earlier = earlier
        self._done: dict[object, _Part] = {}
        self._depths: dict[object, int] = {}

    def run(self, root: object) -> bytes:
        # No recursion, since a value may be nested to any depth.
        stack = [_Open(root)]
        while True:
            top = stack[-1]
            for value in top.rest:
                if part := self._known(value, len(stack)):
                    top.parts.append(part)
                else:
                    self._depths[_identity(value)] = len(stack)
                    stack.append(_Open(value))
                    break
            else:
                part = stack.pop().close()
                if not stack:
                    return part.digest
                stack[-1].parts.append(self._keep(part))

    def _known(self, value: Any, depth: int) -> _Part | None:
        """None if its contents must be read."""
        if type(value) in _contents.NUMBERS:
            return _plain(value)
        if isinstance(value, os.PathLike):
            value = os.fsdecode(value)
        if type(value) is str and len(value) <= _LONGEST_PATH:
            if len(self.texts) < _MOST_TEXTS:
                self.texts.add(value)
            return _plain(value)
        identity = _identity(value)
        if part := self._done.get(identity):
            return part._replace(work=1)
        if identity in self._depths:
            return _plain(("above", depth - self._depths[identity]))
        for large in self._earlier:
            if identity in large and large[identity][0] == _contents.glance(value):
                self.large[identity] = large[identity]
                return large[identity][1]
        if type(value) is str:
            data = memoryview(value.encode(errors="surrogatepass"))
        elif type(value) in (bytes, bytearray, *_VIEWS):
            data = memoryview(value)
        else:
            return None
        digest = _hash(data if data.c_contiguous else data.tobytes())
        return self._keep(_Part(value, digest, 1 + data.nbytes // _BYTES_PER_WORK))

    def _keep(self, part: _Part) -> _Part:
        value, identity = part.value, _identity(part.value)
        # A library may hand out new objects for the same data each time.
        is_large = part.work >= _LARGE_WORK or (
            part.has_large and _contents.is_of_a_library(value)
        )
        if is_large and (glance := _contents.glance(value)) is not None:
            part = part._replace(work=1, has_large=True)
            self.large[identity] = (glance, part)
        self._depths.pop(identity, None)
        self._done[identity] = part
        return part


def _identity(value: Any) -> object:
    if isinstance(value, types.MethodType):
        return id(value.__func__), id(value.__self__)
    return id(value)


def _plain(value: object) -> _Part:
    # Python refuses to print a long integer in decimals.
    text = hex(value) if type(value) is int else ascii(value)
    return _Part(None, f"{len(text)}:{text}".encode())


def _hash(data: bytes | memoryview) -> bytes:
    return b"#" + hashlib.sha256(data).digest()
