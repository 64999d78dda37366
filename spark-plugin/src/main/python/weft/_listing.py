"""Everything that jobs have shared, with or without a handle."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timezone

from weft import _line, _spark
from weft._errors import NotRunningError


@dataclass(frozen=True)
class SharedValue:
    """A value or a table that nobody has released.

    `name` is the one given to `share`, or the key of `get_or_create`.
    `process` is the id of the executor that holds it, or "driver"; a table has none.
    `origin` is the file and line that shared it, and the task if one did.
    `shared_bytes` is what readers use in place; they each copy the rest. For a pickled
    value it is None until one has opened it.
    """

    name: str | None
    nbytes: int
    is_table: bool
    process: str | None
    origin: str
    shared_at: datetime
    shared_bytes: int | None
    _id: str = field(repr=False)

    def release(self) -> None:
        """On the driver: as releasing its handle. Harmless the second time."""
        _spark.require_driver("release a listed value")
        with suppress(NotRunningError):  # It ended with its application.
            _line.current().ask("releaseListed", value=self._id)


def shared_values() -> list[SharedValue]:
    """On the driver: what Python and Java have shared in any process, oldest first."""
    _spark.require_driver("list shared values")
    return [
        SharedValue(
            each["name"] or None,
            each["sizeInBytes"],
            each["isTable"],
            each["holder"] or None,
            each["origin"],
            datetime.fromtimestamp(each["sharedAtMillis"] / 1000, timezone.utc),
            each["sharedBytes"] if each["sharedBytes"] >= 0 else None,
            each["id"],
        )
        for each in _line.current().ask("values")["values"]
    ]


def release_all() -> None:
    """On the driver: releases all of `shared_values()`. What is open stays valid."""
    _spark.require_driver("release all values")
    _line.current().ask("releaseAll")
