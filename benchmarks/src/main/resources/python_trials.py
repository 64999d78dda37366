"""Arguments: the scale, the file for the results, and Spark's settings as JSON."""

from __future__ import annotations

import json
import os
import statistics
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import weft
from pyspark import BarrierTaskContext
from pyspark.sql import DataFrame, SparkSession

WIDTH = 768
ROWS = 200_000
BYTES = 1 << 30
WORKERS = 4
RUNS = 10
SCHEMA = "id long, embedding array<float>"


def generate(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        random = np.random.default_rng(batch[0][0].as_py())
        yield embeddings(batch[0], random.random((len(batch), WIDTH), np.float32))


def normalise(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        vectors = batch[1].flatten().to_numpy().reshape(-1, WIDTH)
        lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))
        yield embeddings(batch[0], vectors / lengths[:, None])


def embeddings(ids: pa.Array, vectors: Any) -> pa.RecordBatch:
    offsets = np.arange(len(ids) + 1, dtype=np.int32) * WIDTH
    lists = pa.ListArray.from_arrays(offsets, vectors.ravel())
    return pa.record_batch({"id": ids, "embedding": lists})


def seconds(result: DataFrame) -> float:
    start = time.perf_counter()
    result.write.format("noop").mode("overwrite").save()
    return time.perf_counter() - start


def compare_maps(spark: SparkSession, rows: int) -> dict[str, Any]:
    source = spark.range(0, rows, 1, 8).mapInArrow(generate, SCHEMA).cache()
    source.count()
    stock = source.mapInArrow(normalise, SCHEMA)
    ours = weft.map_in_arrow(source, normalise, SCHEMA)
    runs = [(seconds(stock), seconds(ours)) for _ in range(RUNS)][RUNS // 2 :]
    digest = "bit_xor(xxhash64(id, embedding))"
    if stock.selectExpr(digest).first() != ours.selectExpr(digest).first():
        raise SystemExit("map_in_arrow and mapInArrow disagree")
    return {
        "name": f"map_in_arrow, {WIDTH} floats",
        "baseline": "mapInArrow",
        "baselineSeconds": statistics.median(run[0] for run in runs),
        "weftSeconds": statistics.median(run[1] for run in runs),
    }


def proportional_size(parent: int) -> int:
    """Of all the processes below `parent`: the JVMs and the Python workers."""
    total = 0
    for listing in Path(f"/proc/{parent}/task").glob("*/children"):
        try:
            for child in listing.read_text().split():
                figures = Path(f"/proc/{child}/smaps_rollup").read_text().split()
                total += int(figures[figures.index("Pss:") + 1]) << 10
                total += proportional_size(int(child))
        except (FileNotFoundError, ProcessLookupError):
            pass  # A thread or a process has just ended.
    return total


def size_while_read(spark: SparkSession, read: Callable[[], Any]) -> int:
    driver = os.getpid()

    def work(_: object) -> list[int]:
        task = BarrierTaskContext.get()
        array = read()
        if array.sum() != len(array):
            raise ValueError("the array has other values")
        task.barrier()
        size = proportional_size(driver)
        task.barrier()
        return [size]

    tasks = spark.sparkContext.range(WORKERS, numSlices=WORKERS)
    return tasks.barrier().mapPartitions(work).collect()[0]


def compare_memory(spark: SparkSession, size: int) -> dict[str, Any]:
    def growth(reader_of: Callable[[Any], Callable[[], Any]]) -> int:
        # A small one first, so that starting the workers is not counted.
        before = size_while_read(spark, reader_of(np.ones(1)))
        return size_while_read(spark, reader_of(np.ones(size // 8))) - before

    def broadcast(array: Any) -> Callable[[], Any]:
        variable = spark.sparkContext.broadcast(array)
        return lambda: variable.value

    ours = growth(lambda array: weft.share(array).open)
    return {"subject": "python", "copy": size, "weft": ours, "stock": growth(broadcast)}


def main(scale: float, result: Path, settings: dict[str, Any]) -> None:
    with SparkSession.builder.config(map=settings).getOrCreate() as spark:
        maps = compare_maps(spark, max(8, int(ROWS * scale)))
    four_workers = {
        "spark.master": "local-cluster[2,2,3072]",
        "spark.cores.max": WORKERS,
    }
    with SparkSession.builder.config(
        map=settings | four_workers
    ).getOrCreate() as spark:
        memory = compare_memory(spark, max(8, int(BYTES * scale)))
    result.write_text(json.dumps({"map": maps, "memory": memory}))


if __name__ == "__main__":
    main(float(sys.argv[1]), Path(sys.argv[2]), json.loads(sys.argv[3]))
