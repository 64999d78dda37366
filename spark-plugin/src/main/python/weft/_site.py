"""The `sitecustomize` of Spark's Python workers, which the JVM copies to their path.

It amends three methods as PySpark is imported. Whatever goes wrong in Weft's part, the
stock method runs instead.
"""

from __future__ import annotations

import importlib
import importlib.machinery
import importlib.util
import os
import re
import sys
import zipimport

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_HERE = os.path.dirname(os.path.abspath(__file__))
_FOLDER = os.sep.join(_HERE.split(os.sep)[-2:])
_SMALLEST_BROADCAST = 1 << 20
_SPARKS_ARCHIVE = r"pyspark\.zip|py4j-.*-src\.zip|(spark-core_|weft-spark-).*\.jar"


def _module(name: str) -> Any:
    """From Weft's jar, unless the job has the package."""
    if "weft" not in sys.modules:
        with open(os.path.join(_HERE, "module"), encoding="utf-8") as file:
            sys.path.append(file.read())
        try:
            importlib.import_module("weft")
        finally:
            sys.path.pop()
    return importlib.import_module(f"weft.{name}")


def _amend_broadcast(module: Any) -> None:
    stock = module.Broadcast.load_from_path

    def load_from_path(self: Any, path: str) -> Any:
        load = None
        try:
            if os.path.getsize(path) >= _SMALLEST_BROADCAST:
                known = module._broadcastRegistry.items()
                (number,) = (number for number, each in known if each is self)
                load = _module("_broadcast").loader(number, path)
        except Exception:  # noqa: BLE001, S110
            pass
        return load() if load else stock(self, path)

    module.Broadcast.load_from_path = load_from_path


def _amend_serializers(module: Any) -> None:
    stock = module.ArrowStreamPandasSerializer._create_array

    def _create_array(self: Any, *arguments: Any, **named: Any) -> Any:
        lists = None
        try:
            if type(arguments[1]).__name__ == "ListType":
                lists = _module("_lists").in_bulk(*arguments, **named)
        except Exception:  # noqa: BLE001, S110
            pass
        return stock(self, *arguments, **named) if lists is None else lists

    module.ArrowStreamPandasSerializer._create_array = _create_array


def _amend_zip_imports(module: Any) -> None:
    """Each task has Python list every archive again, once for each package in it."""
    importer: Any = zipimport.zipimporter
    stock = importer.invalidate_caches

    def invalidate_caches(self: Any) -> None:
        try:
            in_bulk = module.TaskContext.get().getLocalProperty("weft.python.inBulk")
            if in_bulk and re.fullmatch(
                _SPARKS_ARCHIVE, os.path.basename(self.archive)
            ):
                return
        except Exception:  # noqa: BLE001, S110
            pass
        stock(self)

    importer.invalidate_caches = invalidate_caches


_AMENDMENTS = {
    "pyspark.taskcontext": _amend_zip_imports,
    "pyspark.broadcast": _amend_broadcast,
    "pyspark.core.broadcast": _amend_broadcast,
    "pyspark.sql.pandas.serializers": _amend_serializers,
}


class _Finder:
    def find_spec(self, name: str, path: Any, target: Any = None) -> Any:
        if name not in _AMENDMENTS:
            return None
        spec: Any = importlib.machinery.PathFinder.find_spec(name, path, target)
        if spec is not None:
            spec.loader = _Loader(spec.loader)
        return spec


class _Loader:
    def __init__(self, stock: Any) -> None:
        self._stock = stock

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stock, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._stock
        self._stock.exec_module(module)
        try:
            _AMENDMENTS[module.__name__](module)
        except AttributeError:
            pass  # This PySpark has no such method.


def _run_the_hidden_one() -> None:
    """Python loads only the first `sitecustomize` on its path."""
    path = [os.path.abspath(entry) for entry in sys.path]
    # An executor may have inherited the folder of another JVM's copy.
    later = [
        entry for entry in path[path.index(_HERE) :] if not entry.endswith(_FOLDER)
    ]
    spec = importlib.machinery.PathFinder.find_spec(__name__, later)
    if spec is not None and spec.loader is not None:
        sys.modules[__name__] = module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)


if __name__ == "sitecustomize":
    if sys.version_info[:2] >= (3, 10):  # noqa: UP036
        sys.meta_path.insert(0, _Finder())
    _run_the_hidden_one()
