"""Tells an edited loader from the one that made a value."""

from __future__ import annotations

import functools
import hashlib
import os
import sys
import types
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

_PLAIN = (str, bytes, int, float, complex, type(None), os.PathLike)
_MOST_ITEMS = 1000


def of(loader: Callable[[], object]) -> str:
    """The same in every process, for the same code and the same plain values in it."""
    digest = hashlib.sha256()
    for part in _parts(loader, {}):
        digest.update(ascii(part).encode())
    return digest.hexdigest()


def _parts(value: Any, seen: dict[int, object]) -> Iterator[object]:
    if isinstance(value, _PLAIN):
        yield os.fspath(value) if isinstance(value, os.PathLike) else value
    elif isinstance(value, set | frozenset):
        yield sorted(ascii(each) for each in value if isinstance(each, _PLAIN))
    elif id(value) not in seen:
        # Only those above it: pickling may merge or part equal objects.
        for each in _contents(value):
            yield from _parts(each, {**seen, id(value): value})


def _contents(value: Any) -> list[Any]:
    if isinstance(value, types.CodeType):
        return [value.co_code, *value.co_names, *value.co_consts]
    if isinstance(value, types.FunctionType):
        return _of_function(value)
    if isinstance(value, types.MethodType):
        return [value.__func__, value.__self__]
    if isinstance(value, functools.partial):
        return [value.func, value.args, value.keywords]
    if isinstance(value, list | tuple | dict) and len(value) <= _MOST_ITEMS:
        return list(value.items() if isinstance(value, dict) else value)
    if isinstance(value, types.ModuleType):
        return [value.__name__]
    kind = value if isinstance(value, type) else type(value)
    if _is_imported(kind):
        return [kind.__module__, kind.__name__, getattr(value, "__name__", None)]
    members = sorted(vars(kind).items())
    methods = [each for _, each in members if isinstance(each, types.FunctionType)]
    return [*methods, None if value is kind else getattr(value, "__dict__", None)]


def _of_function(function: types.FunctionType) -> list[Any]:
    contents = [function.__code__, function.__defaults__, function.__kwdefaults__]
    if _is_imported(function):
        return contents
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # not set yet
            contents.append(cell.cell_contents)
    names = _names(function.__code__)
    return contents + [function.__globals__.get(name) for name in names]


def _names(code: types.CodeType) -> list[str]:
    inner = (each for each in code.co_consts if isinstance(each, types.CodeType))
    return [*code.co_names, *(name for each in inner for name in _names(each))]


def _is_imported(definition: Any) -> bool:
    """A library's own state is no part of a loader."""
    module = sys.modules.get(definition.__module__)
    found = getattr(module, definition.__name__, None)
    is_builtin = definition.__module__ == "builtins"
    return is_builtin or (definition.__module__ != "__main__" and found is definition)
