"""The one entry point for sharing."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any, Literal, TypeVar, overload

import pyarrow as pa

from weft import _line, _spark, _table, _values
from weft._device import DeviceBatch
from weft._shared import Shared, handle
from weft._table import SharedTable

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

T = TypeVar("T")


@overload
def share(value: DataFrame) -> SharedTable: ...  # type: ignore[overload-overlap]
@overload
def share(value: T, *, device: Literal[False] = False) -> Shared[T]: ...
@overload
def share(
    value: pa.Table | pa.RecordBatch, *, device: Literal[True]
) -> Shared[DeviceBatch]: ...
@overload
def share(value: pa.Table | pa.RecordBatch, *, device: bool) -> Shared[Any]: ...
def share(value: Any, *, device: bool = False) -> Shared[Any] | SharedTable:
    """Copies a value into the heap of this Spark process, for the whole application.

    The buffers of Arrow data, NumPy arrays, pandas frames, PyTorch's CPU tensors and
    whatever else pickle protocol 5 splits off are then shared, not copied again. The
    value is released if the calling task attempt fails. With `device`, a pyarrow
    table or batch goes to this process's GPU.

    A Spark DataFrame is computed now, and stays where it was computed.
    """
    if _is_data_frame(value) and not device:
        return _table.share(value)
    line = _line.current()
    return handle(_values.store(line, value, device=device, task=_spark.task_attempt()))


def _is_data_frame(value: object) -> bool:
    # Before Spark 4, Spark Connect's class is unrelated to the classic one.
    modules = (
        sys.modules.get(f"pyspark.sql{part}.dataframe") for part in ("", ".connect")
    )
    return any(module and isinstance(value, module.DataFrame) for module in modules)
