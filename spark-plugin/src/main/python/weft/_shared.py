"""The handle of a shared value."""

from __future__ import annotations

import base64
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar, cast

import pyarrow as pa

from weft import _device, _line, _opened, _values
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
        `pyarrow.RecordBatch`, and one on the device as a `DeviceBatch`.
        """
        if self.on_device:
            return cast(T, _device.open_batch(self._descriptor))
        return cast(T, self._open_on_host())

    @property
    def value(self) -> T:
        """As `open()`, but once for each process, so its users see each other's writes."""
        _line.current().ask("check", descriptor=self._descriptor)
        kept = _opened.find(self._descriptor)
        return cast(
            T, (kept or _opened.keep(self._descriptor, _opened.Kept(self.open()))).value
        )

    def __enter__(self) -> Shared[T]:
        return self

    def __exit__(self, *failure: object) -> None:
        self.release()

    def copy_to_host(self) -> pa.RecordBatch:
        """A batch that lies on the device, for a process that needs no GPU."""
        if not self.on_device:
            raise TypeError("The value is on the host already; use open()")
        return self._open_on_host()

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

    def _open_on_host(self) -> Any:
        return _values.find(self._descriptor).load(self._descriptor)


def handle(reply: Reply) -> Shared[Any]:
    return Shared(
        reply["descriptor"],
        reply["bytes"],
        reply["onDevice"],
        reply.get("arrow", False),
    )
