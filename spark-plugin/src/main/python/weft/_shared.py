"""The handle of a shared value."""

from __future__ import annotations

import base64
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar, cast

from weft import _line, _opened, _values
from weft._device import values as device_values
from weft._errors import NotRunningError
from weft._line import Reply

T = TypeVar("T")


@dataclass(frozen=True)
class Shared(Generic[T]):
    """A small, picklable handle to an immutable value in some Spark process's heap.

    The value lives until it is released, or until that process ends; it has no lineage.
    """

    _descriptor: str = field(repr=False)
    nbytes: int = field(compare=False)
    on_device: bool = field(compare=False)
    _is_arrow: bool = field(repr=False, compare=False)

    def open(self) -> T:
        """The value on shared pages, valid for as long as anything refers to it.

        No write to it reaches another reader. A batch that Java shared opens as a
        `pyarrow.RecordBatch`. What is on the device opens on the task's GPU, read-only,
        and a batch there as a `DeviceBatch`.
        """
        if self.on_device:
            return cast(T, device_values.load(self._descriptor))
        return cast(T, _values.find(self._descriptor).load(self._descriptor))

    @property
    def value(self) -> T:
        """As `open()`, but once for each process, so its users see each other's writes."""
        line = _line.current()
        line.ask("check", descriptor=self._descriptor)
        # A worker's next task may have another GPU.
        gpu = line.ask_for_task("device").get("identity") if self.on_device else None
        kept = _opened.find(self._descriptor, gpu) or _opened.keep(
            self._descriptor, _opened.Kept(self.open()), gpu
        )
        return cast(T, kept.value)

    def __enter__(self) -> Shared[T]:
        return self

    def __exit__(self, *failure: object) -> None:
        self.release()

    def copy_to_host(self) -> Any:
        """A value on the device as Arrow data, CPU tensors and NumPy arrays.

        It needs no GPU in this process.
        """
        if not self.on_device:
            raise TypeError("The value is on the host already; use open()")
        return device_values.load_on_host(self._descriptor)

    def release(self) -> None:
        """Ends the value for every holder of a handle. What is open stays valid.

        Harmless if it is already released or lost.
        """
        try:
            _line.current().ask("release", descriptor=self._descriptor)
        except NotRunningError:
            pass  # It ended with its application.
        _opened.drop_released()

    def to_bytes(self) -> bytes:
        """The descriptor that Java's `SharedBatch.fromBytes` takes."""
        if not self._is_arrow:
            raise TypeError(
                "Java opens only a pyarrow batch, or a table that has rows and fits "
                "one batch, of types that its own Arrow has"
            )
        return base64.b64decode(self._descriptor)

    @staticmethod
    def from_bytes(descriptor: bytes) -> Shared[Any]:
        """The handle that `to_bytes` or Java's `SharedBatch.toBytes` described."""
        text = base64.b64encode(descriptor).decode()
        return handle(
            {**_line.current().ask("describe", descriptor=text), "arrow": True}
        )


def handle(reply: Reply) -> Shared[Any]:
    return Shared(
        reply["descriptor"],
        reply["bytes"],
        reply["onDevice"],
        reply.get("arrow", False),
    )
