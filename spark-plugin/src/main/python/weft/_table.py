"""A DataFrame's rows in the executors' heaps."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from weft import _line, _spark, _values
from weft._errors import UnavailableError

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

# By handle. A session cannot be pickled, and only the driver needs it.
_sessions: dict[str, SparkSession] = {}


@dataclass(frozen=True, repr=False)
class SharedTable:
    """A small, picklable handle to a DataFrame's rows, as Arrow batches.

    To Spark it is a cached RDD: what does not fit the heaps is kept as Spark keeps
    cached data, and a lost partition is recomputed.
    """

    _handle: str

    @property
    def num_rows(self) -> int:
        return sum(self._row_counts())

    @property
    def column_names(self) -> list[str]:
        schema = json.loads(json.loads(self._handle)["schema"])
        return [column["name"] for column in schema["fields"]]

    def to_dataframe(self) -> DataFrame:
        """On the driver: a scan whose tasks prefer the executors with the batches."""
        session = _sessions.get(self._handle)
        frame = session and _spark.api(session).toDataFrame(self._handle)
        if session is None or frame is None:
            raise UnavailableError(
                "The table was released, or this is not the driver; "
                "a worker can use iter_batches()"
            )
        return _spark.data_frame(frame, session)

    def iter_batches(
        self,
        rank: int = 0,
        world_size: int = 1,
        *,
        columns: Sequence[str] | None = None,
    ) -> Iterator[pa.RecordBatch]:
        """One reader's share of the rows, in order, and the same on every call.

        The shares differ by at most one row. This works on the driver, in any worker
        and in their child processes, and the batches stay valid. If a lost partition
        cannot be recomputed as it was, this raises `UnavailableError`.
        """
        if not 0 <= rank < world_size:
            raise ValueError(f"There is no rank {rank} in a world of {world_size}")
        if isinstance(columns, str):
            raise TypeError("columns must be a list of names, not one name")
        rows = self.num_rows
        first, end = (rows * each // world_size for each in (rank, rank + 1))
        return self._rows(first, end, None if columns is None else list(columns))

    def release(self) -> None:
        """On the driver: ends the table. Batches that are open stay valid."""
        _spark.require_driver("release a table")
        session: Any = _sessions.pop(self._handle, None)
        if session is not None and session.sparkContext._jsc is not None:
            _spark.api(session).release(self._handle)

    def __repr__(self) -> str:
        return f"SharedTable({self.num_rows} rows of {self.column_names})"

    def _row_counts(self) -> list[int]:
        return list(json.loads(self._handle)["rowCounts"])

    def _rows(
        self, first: int, end: int, columns: list[str] | None
    ) -> Iterator[pa.RecordBatch]:
        start = 0
        for partition, count in enumerate(self._row_counts()):
            if max(start, first) < min(start + count, end):
                position = start
                for batch in self._partition(partition, columns):
                    low, high = max(first, position), min(end, position + len(batch))
                    if low < high:
                        yield batch.slice(low - position, high - low)
                    position += len(batch)
                    if position >= end:
                        return
            start += count

    def _partition(
        self, partition: int, columns: list[str] | None
    ) -> Iterator[pa.RecordBatch]:
        line = _line.current()
        scan = line.ask(
            "scan",
            table=self._handle,
            partition=partition,
            columns=columns,
            task=_spark.task_attempt(),
        )
        try:
            while reply := line.ask("nextOfScan", scan=scan["id"]):
                yield _values.load(line, reply)
        finally:
            line.end(scan["id"])


def share(data_frame: DataFrame, name: str | None) -> SharedTable:
    session = data_frame.sparkSession
    handle = _spark.api(session).share(data_frame._jdf, name, _spark.call_site())
    _sessions[handle] = session
    return SharedTable(handle)
