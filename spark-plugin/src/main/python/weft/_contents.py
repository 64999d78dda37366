"""What a value is made of, as far as it can change what a loader returns."""

from __future__ import annotations

import copyreg
import functools
import inspect
import itertools
import marshal
import os
import sys
import types
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from weft import _references, _tensors

NUMBERS = {int, float, complex, bool, type(None)}

_MISSING = object()
_FLAT = {*NUMBERS, str, bytes}
_LONG = 1000
_SAMPLES = 100


class NotData(Exception):
    """It cannot be pickled, as a lock or a socket."""


def of(value: Any) -> Iterable[Any]:
    """Raises `NotData`."""
    if isinstance(value, types.CodeType):
        return [value.co_code, ascii(value.co_names).encode(), *value.co_consts]
    if isinstance(value, types.FunctionType):
        return _of_function(value)
    if isinstance(value, types.MethodType):
        return [value.__func__, _narrowed(value.__self__, _used_of_self(value))]
    if isinstance(value, types.ModuleType):
        return [value.__name__]
    if isinstance(value, type):
        return _of_class(value)
    if type(value) in (set, frozenset):
        return ["set", *value]
    if type(value) in (list, tuple):
        return [type(value).__name__, *_packed(list(value))]
    if type(value) in (dict, types.MappingProxyType):
        return ["dict", *_packed(list(value)), *_packed(list(value.values()))]
    if isinstance(value, functools.partial):
        return [value.func, value.args, value.keywords]
    if isinstance(value, staticmethod | classmethod):
        return [value.__func__]
    if isinstance(value, property):
        return [value.fget]
    if isinstance(value, functools.cached_property):
        return [value.func]
    try:
        return _of_data(value)
    except Exception as failure:
        raise NotData from failure


def glance(value: Any) -> object:
    """Quick, and changed by most changes to the value. None if there is no such thing."""
    if type(value) in (str, bytes):
        return len(value)
    if type(value) is bytearray:
        return len(value), value[:: len(value) // _SAMPLES + 1]
    if isinstance(value, np.ndarray):
        array = np.asarray(value)
        return array.shape, array.flat[:: array.size // _SAMPLES + 1].tobytes()
    if _tensors.is_tensor(value):
        return value.shape, None if value.is_inference() else value._version
    if isinstance(value, dict):
        value = value.values()
    elif is_of_a_library(value) and not isinstance(value, type):
        value = getattr(value, "__dict__", {}).values()
    elif type(value) not in (list, tuple, set, frozenset):
        return None
    first = itertools.islice(value, _SAMPLES)
    return len(value), [each if type(each) in _FLAT else id(each) for each in first]


def is_of_a_library(value: object) -> bool:
    """An instance of an imported class, whose state may be anything."""
    return type(value).__module__ != "builtins" and _is_imported(type(value))


def of_connection(value: object) -> list[Any]:
    """Its names and addresses. The rest changes as it is used."""
    state = getattr(value, "__dict__", {}).values()
    return [
        type(value).__name__,
        *(each for each in state if isinstance(each, str | os.PathLike)),
    ]


def _packed(items: list[Any]) -> list[Any]:
    """Many numbers and short strings in one step."""
    if len(items) < _LONG or not set(map(type, items)) <= _FLAT:
        return items
    if sum(map(sys.getsizeof, items)) > _LONG * len(items):  # or one, many times over
        return items
    # Later formats tell which objects are the same.
    return [memoryview(marshal.dumps(items, 2))]


def _of_data(value: Any) -> list[Any]:
    if type(value) is np.memmap and value.mode == "r" and value.filename:
        # It may be larger than memory, and its file is watched.
        start = value.ctypes.data - np.frombuffer(value._mmap, np.uint8).ctypes.data  # type: ignore[attr-defined]
        place = [value.offset + start, *value.shape, *value.strides]
        return [value.filename, str(value.dtype), *place]
    if type(value) in (np.ndarray, np.memmap):
        return _of_array(value)
    if _tensors.is_tensor(value):
        # PyTorch's pickle has the tensor's address.
        dense = value if value.layout == _tensors.torch().strided else value.to_dense()
        dense = dense.dequantize() if dense.is_quantized else dense
        data = _tensors.flat_bytes(dense).cpu().numpy().data
        return [str(value.dtype), *value.shape, data]
    pyspark = sys.modules.get("pyspark")
    if pyspark and isinstance(value, getattr(pyspark, "Broadcast", ())):
        return ["broadcast", _number_of(value)]
    reduce = copyreg.dispatch_table.get(type(value))
    reduced = reduce(value) if reduce else value.__reduce_ex__(5)
    if isinstance(reduced, str):  # as a function that `functools.cache` has wrapped
        return [reduced, getattr(value, "__wrapped__", None)]
    return [list(each) if isinstance(each, Iterator) else each for each in reduced]


def _of_array(array: Any) -> list[Any]:
    form = [str(array.dtype), *array.shape]
    if array.dtype.hasobject:
        return [*form, *_packed(array.ravel().tolist())]
    return [*form, np.ascontiguousarray(array).reshape(-1).view(np.uint8).data]


def _number_of(broadcast: Any) -> int:
    """A broadcast never changes, so its value need not be read."""
    if broadcast._jbroadcast is not None:
        return int(broadcast._jbroadcast.id())
    known = sys.modules[type(broadcast).__module__]._broadcastRegistry.items()
    return int(next(number for number, each in known if each is broadcast))


def _of_class(kind: type) -> list[Any]:
    if _is_imported(kind):
        return [kind.__module__, kind.__name__]
    members = [
        part
        for name, member in sorted(vars(kind).items())
        if isinstance(member, types.FunctionType) or not name.startswith("__")
        for part in (name, member)
    ]
    return [kind.__name__, *kind.__bases__, *members]


def _of_function(function: types.FunctionType) -> list[Any]:
    code = function.__code__
    contents = [code, function.__defaults__, function.__kwdefaults__]
    if _is_imported(function):
        return [function.__module__, *contents]
    references = _references.of(code)
    variables = [
        (name, function.__globals__.get(name))
        for name in sorted(references.global_names)
    ]
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # not set yet
            variables.append((name, cell.cell_contents))
    return contents + [
        _narrowed(value, references.attributes_of(name)) for name, value in variables
    ]


def _used_of_self(method: types.MethodType) -> list[str] | None:
    code = getattr(method.__func__, "__code__", None)
    if code is None or not code.co_argcount:
        return None
    return _references.of(code).attributes_of(code.co_varnames[0])


def _narrowed(value: Any, names: list[str] | None) -> Any:
    """Only these attributes. A scorer's count of rows is no part of its loader."""
    if isinstance(value, types.ModuleType):
        parts = [vars(value).get(name) for name in names or ()]
        settings = (str, int, float, os.PathLike)
        return [value, *(each for each in parts if isinstance(each, settings))]
    kind: Any = type(value)
    is_plain = (
        not isinstance(value, type | types.FunctionType)
        and kind.__reduce__ is object.__reduce__
        and kind.__reduce_ex__ is object.__reduce_ex__
        and hasattr(value, "__dict__")
    )
    if names is None or not is_plain:
        return value
    parts = []
    for name in names:
        part = inspect.getattr_static(value, name, _MISSING)
        if name not in vars(value) and isinstance(part, types.FunctionType):
            part = types.MethodType(part, value)
        elif part is _MISSING or (name not in vars(value) and hasattr(part, "__get__")):
            return value
        parts.append(part)
    return parts


def _is_imported(definition: Any) -> bool:
    """A library's own state is no part of a loader."""
    if definition.__module__ in ("builtins", "__main__"):
        return bool(definition.__module__ == "builtins")
    found: Any = sys.modules.get(definition.__module__)
    for name in definition.__qualname__.split("."):
        found = inspect.getattr_static(found, name, None)
    return found is definition
