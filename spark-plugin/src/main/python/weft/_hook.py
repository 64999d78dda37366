"""Amends three methods as a worker imports PySpark. The JVM copies it beside `_site`.

Whatever goes wrong in Weft's part, the stock method runs instead.
"""

from __future__ import annotations

import importlib
import importlib.util
import os
import re
import sys
import zipimport

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_HERE = os.path.dirname(os.path.abspath(__file__))
_SMALLEST_BROADCAST = 1 << 20
_SPARKS_ARCHIVE = r"pyspark\.zip|py4j-.*-src\.zip|(spark-core_|weft-spark-).*\.jar"


def _module(name: str) -> Any:
    """From Weft's jar, unless the job has the package."""
    if "weft" not in sys.modules:
        with open(os.path.join(_HERE, "module"), encoding="utf-8") as file:
            jar = file.read()
        sys.path.append(jar)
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


def _hide_from_children() -> None:
    """Not before PySpark is imported, since another Python may start the worker's."""
    entries = os.environ.get("PYTHONPATH", "").split(os.pathsep)
    others = [entry for entry in entries if os.path.abspath(entry) != _HERE]
    if others != entries:
        os.environ["PYTHONPATH"] = os.pathsep.join(others)


class _Finder:
    def __init__(self) -> None:
        is_supported = sys.version_info[:2] >= (3, 10)
        self._wanted = set(_AMENDMENTS) if is_supported else set()

    def find_spec(self, name: str, path: Any, target: Any = None) -> Any:
        if name == "pyspark":
            _hide_from_children()
        if name not in self._wanted:
            return None
        # The other finders decide, such as a monitoring agent's.
        self._wanted.discard(name)
        try:
            spec: Any = importlib.util.find_spec(name)
            if hasattr(spec.loader, "exec_module"):
                spec.loader = _Loader(spec.loader)
            return spec
        except Exception:  # noqa: BLE001
            return None
        finally:
            self._wanted.add(name)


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
        except Exception:  # noqa: BLE001, S110
            pass


def install() -> None:
    sys.meta_path.insert(0, _Finder())
