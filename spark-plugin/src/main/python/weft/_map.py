"""mapInArrow, for a job that wants to be sure that Weft runs it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any, cast

import pyarrow as pa

from weft import _spark

if TYPE_CHECKING:
    from pyspark.sql import DataFrame
    from pyspark.sql.types import StructField, StructType

BatchFunction = Callable[[Iterator[pa.RecordBatch]], Iterable[pa.RecordBatch]]


def map_in_arrow(
    df: DataFrame, fn: BatchFunction, schema: StructType | str, barrier: bool = False
) -> DataFrame:
    """`df.mapInArrow(fn, schema)`, which names a column of the wrong type."""
    _spark.require_running(df.sparkSession)

    def checked(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        inputs = batches if has_columns else (each.select([]) for each in batches)
        for batch in fn(inputs):
            if isinstance(batch, pa.RecordBatch):
                for column, field in zip(batch.columns, parsed, strict=False):
                    _require(column, field)
            yield batch

    # Spark checks the arguments, and parses the schema.
    parsed = df.mapInArrow(cast(Any, fn), schema).schema
    has_columns = bool(df.columns)
    # Spark's worker loses the number of rows of a batch that has no columns.
    source = df if has_columns else df.selectExpr("true")
    return source.mapInArrow(cast(Any, checked), schema, barrier)


def _require(column: pa.Array, field: StructField) -> None:
    from pyspark.sql.pandas.types import to_arrow_type

    is_empty = column.null_count == len(column)
    if not is_empty and not _fits(column.type, to_arrow_type(field.dataType)):
        raise TypeError(
            f"The function returned {column.type} for column '{field.name}', "
            f"but its schema says {field.dataType.simpleString()}"
        )


def _fits(found: pa.DataType, wanted: pa.DataType) -> bool:
    """Whether Spark reads it rightly, as it does much that pyarrow infers."""
    if pa.types.is_null(found) or pa.types.is_null(wanted):
        return True
    if str(found) in ("large_string", "large_binary"):
        return str(found) == f"large_{wanted}"
    return (
        found.id == wanted.id
        and getattr(found, "unit", None) == getattr(wanted, "unit", None)
        and found.num_fields >= wanted.num_fields
        and all(
            _fits(found.field(number).type, wanted.field(number).type)
            for number in range(wanted.num_fields)
        )
    )
