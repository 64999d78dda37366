"""The socket to the JVM, which ends all that a process holds when that closes."""

from __future__ import annotations

import json
import math
import os
import socket
import struct
import threading
import weakref
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, BinaryIO, cast

from weft import _spark
from weft._errors import (
    HeapFullError,
    NotRunningError,
    TeamError,
    UnavailableError,
    WeftError,
)

PROTOCOL = 5

Reply = dict[str, Any]

_LENGTH = struct.Struct(">i")
_ERRORS = {
    "unavailable": UnavailableError,
    "full": HeapFullError,
    "team": TeamError,
    "argument": ValueError,
}


def when_collected(
    owner: object, action: Callable[..., Any], *arguments: Any
) -> Callable[[], Any]:
    """Not at exit, when other threads may still be reading. The result runs it early."""
    finalizer: Any = weakref.finalize(owner, action, *arguments)
    finalizer.atexit = False
    return cast(Callable[[], Any], finalizer)


class Line:
    """Thread-safe. It stays open for as long as anything refers to it."""

    def __init__(self, folder: str) -> None:
        self.folder = folder
        self.last_id = 0
        # After a fork, another process may be reading the loans up to this one.
        self.last_inherited: float | None = None
        self._broken = False
        self._pid = os.getpid()
        self._lock = threading.Lock()
        self._ended: deque[int] = deque()
        self._socket = socket.socket(socket.AF_UNIX)
        self._socket.settimeout(None)  # whatever default the job has set
        self.close = when_collected(self, self._socket.close)
        self._connect()
        if self.ask("hello")["protocol"] != PROTOCOL:
            raise WeftError("This weft module is of another version than Weft's jar")

    def ask(self, op: str, **fields: Any) -> Reply:
        with self._turn():
            self._send(op, **fields)
            (length,) = _LENGTH.unpack(self._receive(_LENGTH.size))
            reply: Reply = json.loads(self._receive(length))
            self.last_id = reply.get("id", self.last_id)
            if op != "draft":
                for piece in reply.get("pieces", ()):
                    if piece.get("zeros"):
                        piece["bytes"] = bytearray(piece["length"])
                    elif "file" not in piece and "region" not in piece:
                        piece["bytes"] = self._receive(piece["length"])
        if "error" in reply:
            raise _ERRORS.get(reply["error"], WeftError)(reply["message"])
        return reply

    def ask_for_task(self, op: str, **fields: Any) -> Reply:
        """As the calling task would in the JVM, and so on its GPU."""
        return self.ask(op, forTask=_spark.task_attempt(), **fields)

    @contextmanager
    def filling(self, draft: int) -> Iterator[BinaryIO]:
        """Takes exactly the draft's bytes."""
        with self._turn(), self._socket.makefile("wb") as stream:
            self._send("fill", draft=draft)
            yield stream

    def end(self, holding: int) -> None:
        """Never blocks on the lock, since a finalizer may run while it is held."""
        if os.getpid() == self._pid:
            self._ended.append(holding)
            self._flush_ended()

    def is_usable(self) -> bool:
        """An inherited line is left to close, which ends the loans that it shares."""
        unshared = self.last_inherited is None and os.getpid() == self._pid
        return unshared and not self._broken

    def end_loan(self, loan: int) -> None:
        if self.last_inherited is None or loan > self.last_inherited:
            self.end(loan)

    @contextmanager
    def _turn(self) -> Iterator[None]:
        if os.getpid() != self._pid:
            raise WeftError(
                "An iterator that a process began cannot go on in its child"
            )
        with self._lock:
            if self._broken:
                raise WeftError("An earlier call to Weft was cut short")
            try:
                yield
            except BaseException as failure:
                # Out of step. Closing it would end the loans that are still in use.
                self._broken = True
                if isinstance(failure, ConnectionError):
                    raise NotRunningError(_spark.STOPPED) from failure
                raise
        self._flush_ended()

    def _flush_ended(self) -> None:
        while self._ended and not self._broken and self._lock.acquire(blocking=False):
            try:
                ids = [self._ended.popleft() for _ in range(len(self._ended))]
                with suppress(OSError):  # The JVM has ended them all.
                    self._send("end", ids=ids)
            finally:
                self._lock.release()

    def _connect(self) -> None:
        try:
            folder = os.open(self.folder, os.O_RDONLY)
            try:
                # A socket's path has room for about 100 characters.
                short = f"/proc/self/fd/{folder}"
                path = short if os.path.isdir(short) else self.folder
                self._socket.connect(os.path.join(path, "socket"))
            finally:
                os.close(folder)
        except OSError as failure:
            raise NotRunningError(f"{_spark.STOPPED} ({failure})") from failure

    def _send(self, op: str, **fields: Any) -> None:
        text = json.dumps({"op": op, **fields}).encode()
        self._socket.sendall(_LENGTH.pack(len(text)) + text)

    def _receive(self, length: int) -> bytearray:
        target = bytearray(length)
        done = 0
        while done < length:
            count = self._socket.recv_into(memoryview(target)[done:])
            if count == 0:
                raise ConnectionResetError
            done += count
        return target


_current: Line | None = None
_open: weakref.WeakSet[Line] = weakref.WeakSet()
_exclusive: weakref.WeakSet[Line] = weakref.WeakSet()


def current() -> Line:
    global _current
    folder = _spark.socket_folder()
    line = _current
    if line is None or not line.is_usable() or line.folder != folder:
        line = _current = Line(folder)
        _open.add(line)
    return line


def exclusive(folder: str | None = None) -> Line:
    """A new line that no child process keeps open. The caller closes it."""
    line = Line(folder or _spark.socket_folder())
    _exclusive.add(line)
    return line


def _before_fork() -> None:
    global _current
    for line in list(_open):
        line.last_inherited = math.inf
    _current = None
    # The child must know the folder without asking Py4J.
    with suppress(Exception):
        _spark.socket_folder()


def _in_parent() -> None:
    for line in list(_open):
        line.last_inherited = line.last_id


def _in_child() -> None:
    for line in list(_exclusive):
        line.close()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork, after_in_parent=_in_parent, after_in_child=_in_child
    )
