"""The tasks of a barrier stage as a team."""

from __future__ import annotations

import math
import operator
import pickle
import sys
from base64 import b64decode, b64encode
from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np

from weft import _line
from weft._device import arrays, gpus
from weft._device.driver import Gpu
from weft._errors import TeamError, WeftError
from weft._line import Reply
from weft._symmetric import Signals, SymmetricTensor

T = TypeVar("T")


def team(timeout: float | None = None) -> Team:
    """Joins the other tasks of this barrier stage, which must all call it.

    `timeout` is in seconds, and replaces `spark.weft.team.timeout`.
    """
    pyspark = sys.modules.get("pyspark")
    if not (
        pyspark and isinstance(pyspark.TaskContext.get(), pyspark.BarrierTaskContext)
    ):
        raise TeamError(
            "weft.team() works only in a task of a barrier stage, as rdd.barrier() makes"
        )
    if timeout is not None and not 0 < timeout < math.inf:
        raise ValueError(f"A team's time-out must be positive, not {timeout}")
    return Team(None if timeout is None else math.ceil(timeout * 1000))


class Team:
    """One member's side, for one thread at a time. Closing it closes its tensors.

    Every member must call `tensor`, `signals`, `barrier` and `all_gather` in one order.
    """

    def __init__(self, millis: int | None) -> None:
        # Its own, since a member may wait for long.
        self._line = _line.exclusive()
        self._gpu: Gpu | None = None
        self._closed = False
        reply = self._line.ask_for_task("joinTeam", millis=millis)
        self._id = reply["id"]
        self.rank: int = reply["rank"]
        self.size: int = reply["size"]

    def tensor(
        self, shape: int | Sequence[int], dtype: Any = np.float32, device: bool = False
    ) -> SymmetricTensor:
        """Zeros on every member's host or GPU. Allocate few, and reuse them."""
        lengths = shape if isinstance(shape, Sequence) else [shape]
        sizes, kind = tuple(map(operator.index, lengths)), np.dtype(dtype)
        arrays.require_numbers(kind)
        if not sizes or min(sizes) < 0:
            raise ValueError(f"A symmetric tensor cannot have the shape {sizes}")
        own = f"{sizes} of {kind} on the {'device' if device else 'host'}"
        wishes = self.all_gather((own, gpus.why_none() if device else None))
        for member, (wish, reason) in enumerate(wishes):
            if wish != own:
                raise TeamError(f"Member {member} asks for {wish}, this one for {own}")
            if reason:
                raise TeamError(f"Member {member} has no GPU. {reason}")
        if device:
            self._gpu = gpus.of_task()
        size = math.prod(sizes) * kind.itemsize
        reply = self._ask("allocateSymmetric", size=size, device=bool(device))
        return SymmetricTensor(self, reply, sizes, kind, self._gpu if device else None)

    def signals(self, count: int = 1) -> Signals:
        """Counters on every member, which start at zero."""
        return Signals(self.tensor(count, np.int64))

    def barrier(self) -> None:
        """Afterwards each sees what all had written, or had queued on their GPUs."""
        self._finish_kernels()
        self._ask("barrier")

    def all_gather(self, value: T) -> list[T]:
        """Every member's small, picklable value, by rank. It is a barrier too."""
        text = b64encode(pickle.dumps(value)).decode()
        self._finish_kernels()
        reply = self._ask("allGather", bytes=text)
        return [pickle.loads(b64decode(each)) for each in reply["values"]]

    def close(self) -> None:
        """Never waits for the other members. Harmless the second time."""
        if not self._closed:
            try:
                self._finish_kernels()
                self._ask("leaveTeam")
            finally:
                self._closed = True
                self._line.close()

    def __enter__(self) -> Team:  # noqa: PYI034
        return self

    def __exit__(self, kind: object, *failure: object) -> None:
        try:
            self.close()
        except WeftError:
            if kind is None:
                raise

    def __repr__(self) -> str:
        return f"Team(member {self.rank} of {self.size})"

    def _require_open(self) -> None:
        if self._closed:
            raise ValueError("The team is closed")

    def _ask(self, op: str, **fields: Any) -> Reply:
        self._require_open()
        return self._line.ask_for_task(op, team=self._id, **fields)

    def _finish_kernels(self) -> None:
        if self._gpu:
            self._gpu.finish_all()
