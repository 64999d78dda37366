"""Finds the GPU of the calling task, and those on which other libraries' data lies."""

from __future__ import annotations

import os
import threading

from weft import _line
from weft._device.driver import Cuda, Driver, Gpu, Hip
from weft._errors import WeftError

# A forked child keeps them, so that it is told why they fail.
_driver: Driver | None = None
_gpus: dict[int, Gpu] = {}
_lock = threading.RLock()


def why_none() -> str | None:
    """Why the calling task has no GPU that Weft can use."""
    return _line.current().ask_for_task("device").get("reason")


def are_in_use() -> bool:
    return bool(_gpus)


def of_task() -> Gpu:
    global _driver
    reply = _line.current().ask_for_task("device")
    if "reason" in reply:
        raise WeftError(reply["reason"])
    kind = Cuda if reply["transport"] == "cuda" else Hip
    with _lock:
        if not isinstance(_driver, kind):
            _driver = kind(reply["libraryPath"])
            _gpus.clear()
        for ordinal in range(_driver.count):
            if _driver.identity(ordinal) == reply["identity"]:
                return _at(_driver, ordinal)
    raise WeftError(
        f"Python cannot see its task's GPU, {reply['identity']}. Leave that one in "
        "CUDA_VISIBLE_DEVICES or HIP_VISIBLE_DEVICES"
    )


def named(device_type: int, ordinal: int) -> Gpu:
    """As DLPack and Arrow name a device."""
    driver = _driver or of_task().driver
    if device_type != driver.dlpack_type:
        raise TypeError(
            f"The data lies on a device of DLPack's type {device_type}, and Weft's "
            f"GPU is of type {driver.dlpack_type}"
        )
    return _at(driver, ordinal)


def holding(address: int) -> Gpu:
    driver = _driver or of_task().driver
    if not isinstance(driver, Cuda):
        raise TypeError("On an AMD GPU, Weft takes arrays only through DLPack")
    try:
        return _at(driver, driver.ordinal_at(address))
    except WeftError as failure:
        raise ValueError(f"The array is in no GPU's memory. {failure}") from failure


def _at(driver: Driver, ordinal: int) -> Gpu:
    with _lock:
        if ordinal not in _gpus:
            _gpus[ordinal] = Gpu(driver, ordinal)
        return _gpus[ordinal]


def _in_child() -> None:
    global _lock
    _lock = threading.RLock()


os.register_at_fork(after_in_child=_in_child)
