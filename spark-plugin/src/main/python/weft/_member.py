"""A task's connection to its team, which the team and its tensors share."""

from __future__ import annotations

from typing import Any

from weft import _line
from weft._device.driver import Gpu
from weft._line import Reply


class Member:
    def __init__(self, millis: int | None) -> None:
        # Its own, since a member may wait for long.
        self.line = _line.exclusive()
        self.gpu: Gpu | None = None
        self._closed = False
        reply = self.line.ask_for_task("joinTeam", millis=millis)
        self._id = reply["id"]
        self.rank: int = reply["rank"]
        self.size: int = reply["size"]

    def require_open(self) -> None:
        if self._closed:
            raise ValueError("The team is closed")

    def ask(self, op: str, **fields: Any) -> Reply:
        self.require_open()
        return self.line.ask_for_task(op, team=self._id, **fields)

    def finish_kernels(self) -> None:
        if self.gpu:
            self.gpu.finish_all()

    def barrier(self) -> None:
        self.finish_kernels()
        self.ask("barrier")

    def close(self) -> None:
        if not self._closed:
            try:
                self.finish_kernels()
                self.ask("leaveTeam")
            finally:
                self._closed = True
                self.line.close()
