"""mapInArrow, with the batches in shared memory."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any, cast

import pyarrow as pa

from weft import _arrow, _line, _memory, _spark, _values

if TYPE_CHECKING:
    from pyspark.sql import DataFrame
    from pyspark.sql.types import StructType

BatchFunction = Callable[[Iterator[pa.RecordBatch]], Iterable[pa.RecordBatch]]


class _TaskEnded(BaseException):
    """Not the end of the input, which the function might take for all of it."""


def map_in_arrow(
    df: DataFrame, fn: BatchFunction, schema: StructType | str, barrier: bool = False
) -> DataFrame:
    """As `df.mapInArrow(fn, schema)`, but the batches do not pass through a socket."""
    session = df.sparkSession
    api = _spark.api(session)

    def converse(names: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in names:
            _converse(batch.column(0)[0].as_py(), fn)
        yield from ()

    begun = _spark.data_frame(api.beginMap(df._jdf), session)
    # Spark checks the arguments, and parses the schema.
    parsed = begun.mapInArrow(cast(Any, fn), schema).schema
    worked = begun.mapInArrow(converse, begun.schema, barrier)
    return _spark.data_frame(api.endMap(worked._jdf, parsed.json()), session)


def _converse(name: str, fn: BatchFunction) -> None:
    try:
        outputs = fn(_inputs(name))
        if not isinstance(outputs, Iterable):
            raise _wrong_type(type(outputs).__name__)
        for batch in outputs:
            if not isinstance(batch, pa.RecordBatch):
                raise _wrong_type(f"an iterator of {type(batch).__name__}")
            _output(name, batch)
    except _TaskEnded:
        pass


def _inputs(name: str) -> Iterator[pa.RecordBatch]:
    while True:
        line = _line.current()
        reply = line.ask("nextInput", mapTask=name)
        if reply.get("stop"):
            raise _TaskEnded
        if "id" not in reply:
            return
        yield _values.load(line, reply)


def _output(name: str, batch: pa.RecordBatch) -> None:
    line = _line.current()
    write = functools.partial(_arrow.write_stream, batch)
    with _memory.draft(line, _arrow.stream_size(batch), write, scratch=True) as draft:
        if line.ask("output", mapTask=name, draft=draft)["stop"]:
            raise _TaskEnded


def _wrong_type(found: str) -> TypeError:
    return TypeError(
        f"The function must return an iterator of pyarrow.RecordBatch, not {found}"
    )
