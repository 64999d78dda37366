"""The one entry point for sharing."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any, Literal, TypeVar, overload

from weft import _line, _spark, _values
from weft._device import gpus
from weft._device import values as device_values
from weft._shared import Shared, handle

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

    from weft._table import SharedTable

T = TypeVar("T")

_LONGEST_NAME = 1000


@overload
def share(value: DataFrame, *, name: str | None = None) -> SharedTable: ...  # type: ignore[overload-overlap]
@overload
def share(
    value: T, *, device: Literal[False] | None = None, name: str | None = None
) -> Shared[T]: ...
@overload
def share(value: object, *, device: bool, name: str | None = None) -> Shared[Any]: ...
def share(
    value: Any, *, device: bool | None = None, name: str | None = None
) -> Shared[Any] | SharedTable:
    """Copies a value into the heap of this Spark process, for the whole application.

    The buffers of Arrow data, NumPy arrays, pandas frames, PyTorch's CPU tensors and
    whatever else pickle protocol 5 splits off are then shared, not copied again. The
    value is released if Spark drops the calling task's result. With a `name`, on the
    driver, the value that was last shared under it is released.

    CUDA tensors, CuPy arrays and Arrow batches on a GPU stay there, unless `device` is
    False. If it is True, a value with nothing on a GPU goes to the task's.

    A Spark DataFrame is computed now, and stays where it was computed.
    """
    if name is not None:
        _check(name)
    if _is_data_frame(value) and not device:
        from weft import _table

        return _table.share(value, name)
    line = _line.current()
    how: Any = {"task": _spark.task_attempt(), "name": name}
    if device or (device is None and _uses_a_gpu()):
        reply = device_values.store(line, value, asked=bool(device), **how)
        if reply:
            return handle(reply)
    return handle(_values.store(line, value, **how))


def _uses_a_gpu() -> bool:
    """If not, no value needs searching for arrays on one."""
    torch = sys.modules.get("torch")
    return bool(
        (torch and torch.cuda.is_initialized())
        or "cupy" in sys.modules
        or gpus.are_in_use()
        or "pyarrow.cuda" in sys.modules
    )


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
