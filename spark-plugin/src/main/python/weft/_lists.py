"""A pandas column of NumPy vectors as Arrow lists.

Spark makes a Python object of every element first, which takes most of the time of a
function that returns embeddings.
"""

from __future__ import annotations

from typing import Any

import numpy as np
import pyarrow as pa
from pyspark import TaskContext
from pyspark.sql.types import ArrayType

_MOST_ELEMENTS = 2**31 - 2


def in_bulk(
    series: Any, arrow_type: Any, spark_type: Any = None, arrow_cast: bool = False
) -> pa.Array | None:
    """What Spark's `_create_array` gives, or None where only it knows."""
    task = TaskContext.get()
    if task is None or not task.getLocalProperty("weft.python.inBulk"):
        return None
    if spark_type is not None and not _is_plain(spark_type):
        return None
    element = arrow_type.value_type
    if not (pa.types.is_signed_integer(element) or pa.types.is_floating(element)):
        return None
    cells = series.tolist()
    vectors = [cell for cell in cells if cell is not None]
    if not _are_alike(vectors):
        return None
    lengths = [0 if cell is None else len(cell) for cell in cells]
    if sum(lengths) > _MOST_ELEMENTS:
        return None
    values = _convert(vectors, np.dtype(element.to_pandas_dtype()))
    if values is None:
        return None
    offsets = pa.array(np.cumsum([0, *lengths], dtype=np.int32))
    nulls = pa.array([cell is None for cell in cells])
    mask = nulls if len(vectors) < len(cells) else None
    return pa.ListArray.from_arrays(offsets, pa.array(values), arrow_type, mask=mask)


def _is_plain(spark_type: Any) -> bool:
    """A user-defined type has a conversion of its own."""
    return isinstance(spark_type, ArrayType) and not hasattr(
        spark_type.elementType, "serialize"
    )


def _are_alike(vectors: list[Any]) -> bool:
    return bool(vectors) and all(
        type(each) is np.ndarray and each.ndim == 1 and each.dtype == vectors[0].dtype
        for each in vectors
    )


def _convert(vectors: list[Any], wanted: np.dtype[Any]) -> Any:
    found = vectors[0].dtype
    if wanted.kind == "i":
        return np.concatenate(vectors) if found == wanted else None
    if found not in (np.float32, np.float64):
        return None
    with np.errstate(all="ignore"):
        values = np.concatenate(vectors, dtype=wanted)
        # Whether a NaN becomes a null depends on its type and on pyarrow's release.
        return None if values.size and np.isnan(values.min()) else values
