"""The local files that a loader has used, and whether they have changed since."""

from __future__ import annotations

import functools
import os
import stat
import sys
import tempfile
import time
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, TypedDict

from weft import _spark

_MOST_NEARBY = 1000
# A file's time comes from a clock that ticks about so often.
_TICK_SECONDS = 0.02
_NOT_STORAGE = ("/proc/", "/sys/", "/dev/")

# Size and time, and then what only its own file system knows of it.
Stamp = list[int]


class Watched(TypedDict):
    """Stored with the value, by absolute path.

    `nearby` are the files in the folders that the loader names, which native code may
    have read, and those that it both writes and reads. They may as well be busy logs, so
    a `stage` that has loaded or checked the value does not look at them again.
    """

    used: dict[str, Stamp]
    nearby: dict[str, Stamp]
    stage: int | None
    place: list[str]
    is_relative: bool


class Recording:
    """What Python opens or lists in any thread, since loaders use pools of them."""

    def __init__(self) -> None:
        self._read: dict[str, Stamp | None] = {}
        self._written: set[str] = set()
        self._is_relative = False

    def note(self, name: str, flags: int = os.O_RDONLY) -> None:
        path = os.path.abspath(name)
        if flags & (os.O_WRONLY | os.O_RDWR):
            self._written.add(path)
        if not flags & os.O_WRONLY and path not in self._read:
            self._read[path] = stamp = _settled_stamp(path)
            self._is_relative |= stamp is not None and _is_relative(name)

    def watched(self, texts: Iterable[str]) -> Watched:
        """`texts` may name files that the loader has opened outside Python."""
        nearby: list[str] = []
        for text in texts:
            name = text.removeprefix("file://").removeprefix("file:")
            if not name.strip("./") or not os.path.exists(name):
                continue
            if os.path.isdir(name):
                nearby += _files_in(name)
            elif "/" not in name and "." not in name:  # a mere word, such as "stderr"
                nearby.append(name)
            elif os.path.abspath(name) not in self._written:
                self.note(name)
        # What it has written or removed is its workspace. A missing file may yet come.
        own = self._written | set(map(os.path.dirname, self._written.copy()))
        used = {
            path: stamp or []
            for path, stamp in dict(self._read).items()
            if path not in own and bool(stamp) == os.path.exists(path)
        }
        others = {os.path.abspath(name) for name in nearby} - own - used.keys()
        others |= self._written & self._read.keys()
        return Watched(
            used=used,
            nearby={path: stamp for path in others if (stamp := _settled_stamp(path))},
            stage=_spark.stage(),
            place=place(),
            is_relative=self._is_relative or any(map(_is_relative, nearby)),
        )


_recordings: list[Recording] = []


@contextmanager
def recording() -> Iterator[Recording]:
    _listen()
    own = Recording()
    _recordings.append(own)
    try:
        yield own
    finally:
        _recordings.remove(own)


def place() -> list[str]:
    """The container, and what relative paths mean. A session's executors count as one."""
    container = ""
    with suppress(OSError):
        container = os.readlink("/proc/self/ns/mnt")
    return [container, _artifacts() or os.path.abspath(".")]


def are_unchanged(watched: Watched) -> bool:
    """Marks the stage in `watched`, so that its tasks look at `nearby` once."""
    container, folder = place()
    if watched["is_relative"] and folder != watched["place"][1]:
        return False
    stamps = watched["used"]
    stage = _spark.stage()
    if stage is None or stage != watched["stage"]:
        stamps = stamps | watched["nearby"]
    known = None if container == watched["place"][0] else 2
    if any((_stamp(path) or [])[:known] != was[:known] for path, was in stamps.items()):
        return False
    watched["stage"] = stage
    return True


@functools.cache
def _listen() -> None:
    # It cannot be removed, so it waits until a loader runs in this process.
    sys.addaudithook(_hear)


def _hear(event: str, arguments: tuple[Any, ...]) -> None:
    if _recordings and event in ("open", "os.listdir", "os.scandir"):
        with suppress(Exception):  # It would fail the call that it hears of.
            if not isinstance(arguments[0], int) and not _is_housekeeping():
                flags = arguments[2] if event == "open" else os.O_RDONLY
                for each in _recordings.copy():
                    each.note(os.fsdecode(arguments[0] or "."), flags)


def _is_housekeeping() -> bool:
    """Python's search for packages, or Weft's own work, within the loader."""
    for frame, _ in traceback.walk_stack(sys._getframe(2)):
        module = frame.f_globals.get("__name__", "")
        if module.startswith(("importlib", "weft.")):
            return bool(module != "weft._host_values")
    return False


def _artifacts() -> str:
    return os.environ.get("SPARK_JOB_ARTIFACT_UUID", "")


def _is_relative(name: str) -> bool:
    """Also a path that `SparkFiles` has given, since each session has its own."""
    return not os.path.isabs(name) or _artifacts() in filter(None, name.split(os.sep))


def _files_in(folder: str) -> list[str]:
    """None of a folder that is too large or too common to be one model's."""
    if os.path.abspath(folder) in ("/tmp", tempfile.gettempdir()):
        return []
    files: list[str] = []
    for count, (parent, _, names) in enumerate(os.walk(folder)):
        files += (os.path.join(parent, name) for name in names)
        if count + len(files) > _MOST_NEARBY:
            return []
    return files


def _stamp(path: str) -> Stamp | None:
    if path.startswith(_NOT_STORAGE) and not path.startswith("/dev/shm/"):
        return None
    try:
        found = os.stat(path)
    except (OSError, ValueError):
        return None
    if not (stat.S_ISREG(found.st_mode) or stat.S_ISDIR(found.st_mode)):
        return None
    return [found.st_size, found.st_mtime_ns, found.st_ctime_ns, found.st_ino]


def _settled_stamp(path: str) -> Stamp | None:
    """Once its tick has passed, since a write within that would leave the same stamp."""
    stamp = _stamp(path)
    if stamp and 0 <= (age := time.time() - stamp[2] / 1e9) < _TICK_SECONDS:
        time.sleep(_TICK_SECONDS - age)
        return _stamp(path)
    return stamp
