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

from weft._device import arrays, gpus
from weft._errors import TeamError, WeftError
from weft._member import Member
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
        self._member = Member(millis)
        self.rank = self._member.rank
        self.size = self._member.size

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
        gpu = gpus.of_task() if device else None
        self._member.gpu = gpu or self._member.gpu
        size = math.prod(sizes) * kind.itemsize
        reply = self._member.ask("allocateSymmetric", size=size, device=bool(device))
        return SymmetricTensor(self._member, reply, sizes, kind, gpu)

    def signals(self, count: int = 1) -> Signals:
        """Counters on every member, which start at zero."""
        return Signals(self._member, self.tensor(count, np.int64))

    def barrier(self) -> None:
        """Afterwards each sees what all had written, or had queued on their GPUs."""
        self._member.barrier()

    def all_gather(self, value: T) -> list[T]:
        """Every member's small, picklable value, by rank. It is a barrier too."""
        text = b64encode(pickle.dumps(value)).decode()
        self._member.finish_kernels()
        reply = self._member.ask("allGather", bytes=text)
        return [pickle.loads(b64decode(each)) for each in reply["values"]]

    def close(self) -> None:
        """Never waits for the other members. Harmless the second time."""
        self._member.close()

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
