"""A DataFrame's rows in the executors' heaps."""

from __future__ import annotations

import itertools
import json
import operator
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from weft import _arrow, _batching, _line, _spark, _values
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

    @property
    def schema(self) -> pa.Schema:
        return _arrow.schema_of(_line.current().ask("schema", table=self._handle))

    def __len__(self) -> int:
        return self.num_rows

    def __bool__(self) -> bool:
        """A handle is true also if its table has no rows."""
        return True

    def __enter__(self) -> SharedTable:  # noqa: PYI034
        return self

    def __exit__(self, *failure: object) -> None:
        self.release()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        """For Polars, DuckDB and others, which then read the batches in place."""
        reader = pa.RecordBatchReader.from_batches(self.schema, self.iter_batches())
        return reader.__arrow_c_stream__(requested_schema)

    def to_arrow(self) -> pa.Table:
        """All rows. Batches on this host are not copied."""
        return pa.Table.from_batches(self.iter_batches(), self.schema)

    def to_pandas(self) -> Any:
        """All rows, as pyarrow converts them."""
        return self.to_arrow().to_pandas()

    def to_dataframe(self) -> DataFrame:
        """On the driver: a scan whose tasks prefer the executors with the batches."""
        session = _sessions.get(self._handle)
        frame = session and _spark.call(session, "toDataFrame", self._handle)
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
        batch_size: int | None = None,
        seed: int | None = None,
        epoch: int = 0,
        drop_last: bool = False,
    ) -> Iterator[pa.RecordBatch]:
        """One reader's share of the rows, the same for the same arguments.

        With a `seed` they are shuffled, anew for each `epoch`; all ranks must give the
        same two. With a `batch_size`, every batch but the last has so many rows; a rank
        that would be a batch short gets its last in halves. With `drop_last`, each rank
        gets only as many full batches as every rank has.

        All ranks get one number of batches, and the shares differ by at most one row.
        A batch is empty only if the rank has fewer rows than batches.

        This works on the driver, in any worker and in their child processes, and the
        batches stay valid. If a lost partition cannot be recomputed as it was, this
        raises `UnavailableError`.
        """
        if not 0 <= rank < world_size:
            raise ValueError(f"There is no rank {rank} in a world of {world_size}")
        if isinstance(columns, str):
            raise TypeError("columns must be a list of names, not one name")
        for name, number, least in (
            ("batch_size", batch_size, 1),
            ("seed", seed, 0),
            ("epoch", epoch, 0),
        ):
            if number is not None and operator.index(number) < least:
                raise ValueError(f"{name} must be at least {least}, not {number}")
        if drop_last and batch_size is None:
            raise ValueError("drop_last needs a batch_size")
        names = None if columns is None else list(columns)
        rows = self.num_rows
        first, end = (rows * each // world_size for each in (rank, rank + 1))
        if seed is None:
            batches = self._rows(range(len(self._row_counts())), first, end, names)
        else:
            batches = _batching.shuffled(
                self._dealt(np.random.default_rng([seed, epoch]), first, end, names),
                np.random.default_rng([seed, epoch, rank + 1]),
            )
        own, fewest = end - first, rows // world_size
        if drop_last and batch_size:
            full = _batching.of_size(batches, batch_size)
            return itertools.islice(full, fewest // batch_size)
        if rows and not own:
            return self._no_rows(names)
        if batch_size:
            batches = _batching.of_size(batches, batch_size)
            is_short = rows % world_size and own == fewest and not own % batch_size
            return _batching.with_one_more(batches) if is_short else batches
        if world_size == 1 or not rows:
            return batches
        stored = -(-json.loads(self._handle)["batchCount"] // world_size)
        return _batching.in_count(batches, own, max(1, min(stored, fewest)))

    def release(self) -> None:
        """On the driver: ends the table. Batches that are open stay valid."""
        _spark.require_driver("release a table")
        session: Any = _sessions.pop(self._handle, None)
        if session is not None and session.sparkContext._jsc is not None:
            _spark.call(session, "release", self._handle)

    def __repr__(self) -> str:
        return f"SharedTable({self.num_rows} rows of {self.column_names})"

    def _row_counts(self) -> list[int]:
        return list(json.loads(self._handle)["rowCounts"])

    def _no_rows(self, columns: list[str] | None) -> Iterator[pa.RecordBatch]:
        reply = _line.current().ask("schema", table=self._handle, columns=columns)
        yield pa.RecordBatch.from_pylist([], _arrow.schema_of(reply))

    def _dealt(
        self,
        random: np.random.Generator,
        first: int,
        end: int,
        columns: list[str] | None,
    ) -> Iterator[pa.RecordBatch]:
        """From a ring of the partitions in random order, cut at a random row."""
        order = random.permutation(len(self._row_counts())).tolist()
        cut = int(random.integers(max(1, self.num_rows)))
        return self._rows(order * 2, first + cut, end + cut, columns)

    def _rows(
        self, order: Sequence[int], first: int, end: int, columns: list[str] | None
    ) -> Iterator[pa.RecordBatch]:
        counts = self._row_counts()
        start = 0
        for partition in order:
            count = counts[partition]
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
                yield _values.Stored(line, reply).load()
        finally:
            line.end(scan["id"])


def share(data_frame: DataFrame, name: str | None) -> SharedTable:
    session = data_frame.sparkSession
    _spark.require_running(session)  # Spark Connect's has no _jdf.
    handle = _spark.call(session, "share", data_frame._jdf, name, _spark.call_site())
    _sessions[handle] = session
    return SharedTable(handle)
