"""Shuffles and recuts a stream of Arrow batches."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa

_WINDOW_BYTES = 128 << 20


def shuffled(
    batches: Iterable[pa.RecordBatch], random: np.random.Generator
) -> Iterator[pa.RecordBatch]:
    """Within windows, since a table may be larger than any process."""
    for window in _windows(batches):
        order = random.permutation(sum(map(len, window)))
        if window[0].num_columns:
            rows = pa.Table.from_batches(window).take(order)
            yield from rows.to_batches(max_chunksize=max(map(len, window)))
        else:
            yield from window


def of_size(batches: Iterable[pa.RecordBatch], size: int) -> Iterator[pa.RecordBatch]:
    """Only the last may be smaller. One that spans two of the input is a copy."""
    pieces: list[pa.RecordBatch] = []
    wanted = size
    for batch in batches:
        start = 0
        while start < len(batch):
            pieces.append(batch.slice(start, min(wanted, len(batch) - start)))
            start += len(pieces[-1])
            wanted -= len(pieces[-1])
            if wanted == 0:
                yield _joined(pieces)
                pieces, wanted = [], size
    if pieces:
        yield _joined(pieces)


def in_count(
    batches: Iterable[pa.RecordBatch], rows: int, count: int
) -> Iterator[pa.RecordBatch]:
    """So many, of at least as many rows. Only a short one is copied, into the next."""
    pieces: list[pa.RecordBatch] = []
    position = 0
    for batch in batches:
        end = position + len(batch)
        due = end * count // rows - position * count // rows
        position = end
        if not due:
            pieces.append(batch)
        for part in _split(batch, due):
            yield _joined([*pieces, part])
            pieces = []


def with_one_more(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """The last comes in halves."""
    last = None
    for batch in batches:
        if last is not None:
            yield last
        last = batch
    if last is not None:
        yield from _split(last, 2)


def _split(batch: pa.RecordBatch, count: int) -> Iterator[pa.RecordBatch]:
    start = 0
    for number in range(1, count + 1):
        end = -(-len(batch) * number // count)
        yield batch.slice(start, end - start)
        start = end


def _windows(batches: Iterable[pa.RecordBatch]) -> Iterator[list[pa.RecordBatch]]:
    window: list[pa.RecordBatch] = []
    size = 0
    for batch in batches:
        window.append(batch)
        size += batch.nbytes
        if size >= _WINDOW_BYTES:
            yield window
            window, size = [], 0
    if window:
        yield window


def _joined(pieces: list[pa.RecordBatch]) -> pa.RecordBatch:
    if len(pieces) == 1:
        return pieces[0]
    rows = pa.concat_arrays([piece.to_struct_array() for piece in pieces])
    return pa.RecordBatch.from_struct_array(rows)
