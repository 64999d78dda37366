"""Cuts a function's large results for their way back to the JVM.

That reads a small batch into pooled memory, and makes rows of it while it is in the
cache. For a large one it faults in fresh pages.
"""

from __future__ import annotations

import pyarrow as pa

# For each buffer, so that the cost of a batch's columns stays small in a wide schema.
_PIECE_BYTES = 160 << 10


def pieces(batch: pa.RecordBatch) -> list[pa.RecordBatch]:
    size = pa.ipc.get_record_batch_size(batch)
    if size < 2 * _PIECE_BYTES:
        return [batch]
    buffers = sum(len(column.buffers()) for column in batch.columns)
    count = min(len(batch), size // (buffers * _PIECE_BYTES))
    if count < 2:
        return [batch]
    rows = -(-len(batch) // count)
    return [batch.slice(start, rows) for start in range(0, len(batch), rows)]
