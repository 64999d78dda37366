"""One copy of a table or a model for every PySpark worker.

handle = weft.share(embeddings)
rdd.map(lambda key: handle.open()[key].sum())
"""

import importlib
from typing import TYPE_CHECKING

__version__ = "0.1.0"

if TYPE_CHECKING:
    from weft._configure import configure
    from weft._device.batch import DeviceBatch
    from weft._device.buffer import DeviceBuffer
    from weft._errors import (
        HeapFullError,
        NotRunningError,
        TeamError,
        UnavailableError,
        WeftError,
    )
    from weft._exchange import exchange
    from weft._host_values import forget, get_or_create
    from weft._listing import SharedValue, release_all, shared_values
    from weft._map import map_in_arrow
    from weft._share import share
    from weft._shared import Shared
    from weft._status import Process, Status, Usage, has_device, status, usage
    from weft._symmetric import Signals, SymmetricTensor
    from weft._table import SharedTable
    from weft._team import Team, team
else:
    # A worker that only reads a broadcast must not pay for importing pyarrow.
    _HOMES = {
        "_configure": ["configure"],
        "_device.batch": ["DeviceBatch"],
        "_device.buffer": ["DeviceBuffer"],
        "_errors": [
            "HeapFullError",
            "NotRunningError",
            "TeamError",
            "UnavailableError",
            "WeftError",
        ],
        "_exchange": ["exchange"],
        "_host_values": ["forget", "get_or_create"],
        "_listing": ["SharedValue", "release_all", "shared_values"],
        "_map": ["map_in_arrow"],
        "_share": ["share"],
        "_shared": ["Shared"],
        "_status": ["Process", "Status", "Usage", "has_device", "status", "usage"],
        "_symmetric": ["Signals", "SymmetricTensor"],
        "_table": ["SharedTable"],
        "_team": ["Team", "team"],
    }

    def __getattr__(name):
        for home, names in _HOMES.items():
            if name in names:
                return getattr(importlib.import_module(f"weft.{home}"), name)
        raise AttributeError(f"module 'weft' has no attribute {name!r}")

    def __dir__():
        return [*__all__, "__version__"]


__all__ = [
    "DeviceBatch",
    "DeviceBuffer",
    "HeapFullError",
    "NotRunningError",
    "Process",
    "Shared",
    "SharedTable",
    "SharedValue",
    "Signals",
    "Status",
    "SymmetricTensor",
    "Team",
    "TeamError",
    "UnavailableError",
    "Usage",
    "WeftError",
    "configure",
    "exchange",
    "forget",
    "get_or_create",
    "has_device",
    "map_in_arrow",
    "release_all",
    "share",
    "shared_values",
    "status",
    "team",
    "usage",
]
