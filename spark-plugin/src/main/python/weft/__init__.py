"""One copy of a table or a model for every PySpark worker.

handle = weft.share(embeddings)
rdd.map(lambda key: handle.open()[key].sum())
"""

from weft._device import DeviceBatch, DeviceBuffer
from weft._errors import HeapFullError, NotRunningError, UnavailableError, WeftError
from weft._host_values import forget, get_or_create
from weft._listing import SharedValue, release_all, shared_values
from weft._map import map_in_arrow
from weft._share import share
from weft._shared import Shared
from weft._status import Process, Status, Usage, has_device, status, usage
from weft._table import SharedTable

__all__ = [
    "DeviceBatch",
    "DeviceBuffer",
    "HeapFullError",
    "NotRunningError",
    "Process",
    "Shared",
    "SharedTable",
    "SharedValue",
    "Status",
    "UnavailableError",
    "Usage",
    "WeftError",
    "forget",
    "get_or_create",
    "has_device",
    "map_in_arrow",
    "release_all",
    "share",
    "shared_values",
    "status",
    "usage",
]
