"""A Python value as bytes in the heap.

| length of the index: 8 | index, as JSON | parts, each at a multiple of 64 |

The parts are an Arrow IPC stream of one batch, or a pickle and its buffers.
"""

from __future__ import annotations

import itertools
import json
import struct
from typing import TYPE_CHECKING

from weft._line import Reply

if TYPE_CHECKING:
    from weft._memory import Bytes

_LENGTH = struct.Struct("<q")
_ALIGNMENT = 64


def head(index: Reply) -> bytes:
    text = json.dumps(index).encode()
    whole = _LENGTH.pack(len(text)) + text
    return whole.ljust(aligned(len(whole)), b"\0")


def split(whole: Bytes) -> tuple[Reply, Bytes]:
    """The index, and what follows it."""
    (length,) = _LENGTH.unpack_from(whole.data)
    end = _LENGTH.size + length
    return json.loads(whole[_LENGTH.size : end].tobytes()), whole[aligned(end) :]


def parts(index: Reply, body: Bytes) -> list[memoryview]:
    lengths = index["lengths"]
    starts = itertools.accumulate(map(aligned, lengths), initial=0)
    return [
        body[start : start + length].data
        for start, length in zip(starts, lengths, strict=False)
    ]


def aligned(length: int) -> int:
    return length + -length % _ALIGNMENT
