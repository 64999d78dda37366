"""The driver shares no memory with the executors, whose heaps and workers are small."""

import sys

import cluster
import numpy as np
import pyarrow as pa
import pytest
import weft
from cluster import is_in_a_heap, on_each_worker, total

MIB = 1 << 20


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    settings = {
        "spark.plugins": cluster.PLUGIN
        + ",io.weft.spark.DistantDriverIT$ShmOnExecutors",
        "spark.weft.transports": "spark",
        "spark.weft.heap.size": "48m",
        "spark.executor.pyspark.memory": "3g",
    }
    with cluster.application(tmp_path_factory.mktemp("spark"), settings) as session:
        yield session
        cluster.assert_nothing_is_held(session)


def test_a_remote_value_is_fetched_once_for_the_host_and_goes_with_its_original(spark):
    handle = weft.share(pa.table({"n": np.ones(MIB)}))

    def read():
        column = handle.open()["n"].chunk(0)
        return column.sum().as_py(), is_in_a_heap(column.buffers()[1].address)

    for _ in range(2):
        assert on_each_worker(spark, read) == [(MIB, True)] * 4
    assert 8 * MIB < total(spark, "fetched_bytes") < 9 * MIB
    handle.release()
    cluster.assert_nothing_is_held(spark)


def test_a_worker_under_a_memory_limit_maps_only_what_it_opens(spark):
    def addresses_taken():
        import resource

        def mapped():
            with open("/proc/self/maps") as lines:
                ranges = [
                    line.split()[0].split("-") for line in lines if "weft-" in line
                ]
            return sum(int(end, 16) - int(start, 16) for start, end in ranges)

        small = weft.get_or_create("small", lambda: np.ones(1000))
        return (
            resource.getrlimit(resource.RLIMIT_AS)[0],
            small.sum(),
            mapped() <= 128 << 10,
        )

    assert on_each_worker(spark, addresses_taken) == [(3 << 30, 1000, True)] * 4
    weft.forget("small")


def test_a_broadcast_is_shared_under_a_memory_limit(spark):
    variable = spark.sparkContext.broadcast(np.ones(MIB))

    def read():
        return variable.value.sum(), is_in_a_heap(variable.value.ctypes.data)

    assert on_each_worker(spark, read) == [(MIB, True)] * 4
    variable.destroy()


def test_full_heaps_send_batches_through_the_socket(spark):
    def take_the_heap():
        # Open, or they would move to disk. A worker's modules outlive its task.
        handles, sys.kept_open = [], []
        try:
            while True:
                handles.append(weft.share(np.zeros(MIB, np.uint8)))
                sys.kept_open.append(handles[-1].open())
        except weft.HeapFullError:
            return handles

    fillers = [each for own in on_each_worker(spark, take_the_heap) for each in own]
    before = total(spark, "streamed_bytes")
    df = spark.range(0, 8000, 1, 2).selectExpr("id", "array_repeat(id, 500) AS many")
    mapped = weft.map_in_arrow(df, lambda batches: batches, df.schema)
    table = weft.share(mapped)
    rows = pa.Table.from_batches(table.iter_batches())
    assert rows["many"].combine_chunks().flatten().sum().as_py() == 500 * sum(
        range(8000)
    )
    assert total(spark, "streamed_bytes") - before > rows.nbytes
    table.release()
    on_each_worker(spark, lambda: vars(sys).pop("kept_open").clear())
    for each in fillers:
        each.release()
