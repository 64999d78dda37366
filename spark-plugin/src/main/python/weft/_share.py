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

_LONGEST_NAME = 1000


@overload
def share(value: DataFrame, *, name: str | None = None) -> SharedTable: ...  # type: ignore[overload-overlap]
@overload
def share(
    value: T, *, device: Literal[False] = False, name: str | None = None
) -> Shared[T]: ...
@overload
def share(
    value: pa.Table | pa.RecordBatch, *, device: Literal[True], name: str | None = None
) -> Shared[DeviceBatch]: ...
@overload
def share(
    value: pa.Table | pa.RecordBatch, *, device: bool, name: str | None = None
) -> Shared[Any]: ...
def share(
    value: Any, *, device: bool = False, name: str | None = None
) -> Shared[Any] | SharedTable:
    """Copies a value into the heap of this Spark process, for the whole application.

    The buffers of Arrow data, NumPy arrays, pandas frames, PyTorch's CPU tensors and
    whatever else pickle protocol 5 splits off are then shared, not copied again. The
    value is released if Spark drops the calling task's result. With `device`, a
    pyarrow table or batch goes to this process's GPU. With a `name`, on the driver,
    the value that was last shared under it is released.

    A Spark DataFrame is computed now, and stays where it was computed.
    """
    if name is not None:
        _check(name)
    if _is_data_frame(value) and not device:
        return _table.share(value, name)
    line, task = _line.current(), _spark.task_attempt()
    return handle(_values.store(line, value, device=device, task=task, name=name))


def _check(name: object) -> None:
    _spark.require_driver("name a value")
    if not isinstance(name, str):
        raise TypeError(f"A name must be a string, not {type(name).__name__}")
    if not name.strip() or len(name.encode("utf-16-le")) > 2 * _LONGEST_NAME:
        raise ValueError(
            f"A name must not be blank, and has at most {_LONGEST_NAME} characters"
        )


def _is_data_frame(value: object) -> bool:
    # Before Spark 4, Spark Connect's class is unrelated to the classic one.
    modules = (
        sys.modules.get(f"pyspark.sql{part}.dataframe") for part in ("", ".connect")
    )
    return any(module and isinstance(value, module.DataFrame) for module in modules)
