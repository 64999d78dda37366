"""Passes each task's row round a ring, on the GPUs if there are any. It needs two cores.

bin/weft submit --conf spark.weft.transports=cuda,hip,shm,spark \\
    examples/src/main/python/ring_all_gather.py
"""

from collections.abc import Iterator

import numpy as np
import weft
from pyspark.sql import SparkSession

WIDTH = 100_000


def member(_: object) -> Iterator[str]:
    with weft.team() as team:
        on_device = all(team.all_gather(weft.has_device()))
        rows = team.tensor((team.size, WIDTH), np.float32, device=on_device)
        arrivals = team.signals()
        right = (team.rank + 1) % team.size
        rows.put(team.rank, np.full(WIDTH, team.rank, np.float32), start=team.rank)
        for step in range(1, team.size):
            newest = (team.rank - step + 1) % team.size
            rows.put(right, rows.get(team.rank, newest, newest + 1), start=newest)
            arrivals.add(right)
            arrivals.wait(step)
        found = rows.get(team.rank, out=np.empty(rows.shape, np.float32))
        complete = int((found.T == np.arange(team.size)).all(axis=0).sum())
        place = "a GPU" if on_device else "the host, for want of a GPU"
        yield f"Member {team.rank} has {complete} of {team.size} rows on {place}"


if __name__ == "__main__":
    spark = SparkSession.builder.appName("RingAllGather").getOrCreate()
    size = min(4, spark.sparkContext.defaultParallelism)
    tasks = spark.sparkContext.range(size, numSlices=size)
    print(*tasks.barrier().mapPartitions(member).collect(), sep="\n")
    spark.stop()
