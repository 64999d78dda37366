"""The `sitecustomize` of Spark's Python workers, which the JVM copies to their path.

A script that starts the workers may run any other Python first, so Python 2 must be able
to run this file too.
"""

import os
import sys

_here = os.path.dirname(os.path.abspath(__file__))
_path = [os.path.abspath(entry) for entry in sys.path]
_later = _path[_path.index(_here) + 1 :] if _here in _path else []

try:
    __import__("_weft_hook").install()
except Exception:  # noqa: BLE001, S110
    pass

# Another `sitecustomize` that runs the one that it hides must not come back to this one.
sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != _here]
_later = [entry for entry in _later if entry != _here]

# Python loads only the first `sitecustomize` on its path.
if sys.version_info >= (3, 5):  # noqa: UP036
    from importlib import machinery, util

    _spec = machinery.PathFinder.find_spec("sitecustomize", _later)
    if _spec is not None and _spec.loader is not None:
        sys.modules["sitecustomize"] = _hidden = util.module_from_spec(_spec)
        _spec.loader.exec_module(_hidden)
else:
    import imp

    try:
        _found = imp.find_module("sitecustomize", _later)
    except ImportError:
        pass
    else:
        imp.load_module("sitecustomize", *_found)
