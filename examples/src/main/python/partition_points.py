"""Sends points to the task that owns their slice of space, on the GPUs if there are any.

bin/weft submit --conf spark.weft.transports=cuda,hip,shm,spark \\
    examples/src/main/python/partition_points.py
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import weft
from pyspark.sql import SparkSession

PARTITIONS = 4
POINTS = 100_000


def address(source: int) -> Iterator[tuple[int, Any]]:
    # These could as well be CUDA tensors or CuPy arrays.
    points = np.random.default_rng(source).random((POINTS, 3), np.float32)
    owners = (points[:, 0] * PARTITIONS).astype(int)
    for owner in range(PARTITIONS):
        yield owner, {"point": points[owners == owner]}


def check(owner: int, batches: Any) -> Iterator[tuple[str, int]]:
    for batch in batches:
        on_device = isinstance(batch, weft.DeviceBatch)
        if on_device:
            # torch.from_dlpack or cupy.asarray would take the column where it lies.
            points = batch.column("point").copy_to_host()
        else:
            points = batch["point"].flatten().to_numpy().reshape(-1, 3)
        own = (points[:, 0] * PARTITIONS).astype(int) == owner
        yield "a GPU" if on_device else "the host, for want of a GPU", int(own.sum())


if __name__ == "__main__":
    spark = SparkSession.builder.appName("PartitionPoints").getOrCreate()
    sources = spark.sparkContext.range(PARTITIONS, numSlices=PARTITIONS)
    arrived = weft.exchange(sources.flatMap(address), PARTITIONS)
    counts = arrived.mapPartitionsWithIndex(check).reduceByKey(int.__add__)
    for place, count in counts.collect():
        print(f"{count} points reached their owners on {place}")
    spark.stop()
