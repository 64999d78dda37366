"""`sc.broadcast` in jobs that know nothing of Weft."""

import importlib
import os
import pickle
import sys

import cluster
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from cluster import is_in_a_heap, on_each_worker, total

MIB = 1 << 20

# Pickling it again after a load would double its scale once more.
MIGRATING = """
import os

class Model:
    def __setstate__(self, state):
        vars(self).update(state, scale=state["scale"] * 2, loaded_by=os.getpid())
"""


@pytest.fixture
def broadcast(spark):
    variables = []

    def make(value):
        variables.append(spark.sparkContext.broadcast(value))
        return variables[-1]

    yield make
    for each in variables:
        each.destroy()


def test_buffers_have_one_copy_and_all_else_is_as_it_was(spark, broadcast):
    frozen = np.arange(MIB)
    frozen.flags.writeable = False
    columns = np.asfortranarray(np.arange(MIB / 4).reshape(512, -1))
    value = {
        "words": {str(n): n for n in range(20_000)},
        "frozen": frozen,
        "again": frozen,
        "columns": columns,
        "frame": pd.DataFrame({"x": np.arange(9999.0), "t": pd.Timestamp(2020, 1, 2)}),
        "table": pa.table({"text": ["a", None] * 9999}),
        "small": [np.full(200, n) for n in range(500)],
        "strided": np.arange(9999)[::3],
        "bytes": (b"x" * MIB, bytearray(b"y" * MIB)),
    }
    variable = broadcast(value)

    def read():
        own = variable.value
        arrays = [
            own["frozen"],
            own["columns"],
            own["frame"]["x"].values,
            own["small"][-1],
        ]
        addresses = [each.ctypes.data for each in arrays]
        addresses.append(own["table"]["text"].chunk(0).buffers()[2].address)
        return (
            [is_in_a_heap(each) for each in addresses],
            own["again"] is own["frozen"],
            pickle.dumps(own, 5),
        )

    for in_heap, is_one_object, text in on_each_worker(spark, read):
        assert (in_heap, is_one_object) == ([True] * 5, True)
        found = pickle.loads(text)
        for name in ("frozen", "columns", "small", "strided"):
            np.testing.assert_equal(found[name], value[name])
        assert not found["frozen"].flags.writeable and np.isfortran(found["columns"])
        assert all(found[name].equals(value[name]) for name in ("frame", "table"))
        assert found["words"] == value["words"]
        assert [(type(each), each) for each in found["bytes"]] == [
            (type(each), each) for each in value["bytes"]
        ]
    assert 13 * MIB < total(spark, "heap_used") < 20 * MIB


def test_a_write_stays_with_its_worker(spark, broadcast):
    variable = broadcast(np.zeros(MIB))

    def write():
        from pyspark import BarrierTaskContext

        variable.value[:] += os.getpid()
        BarrierTaskContext.get().barrier()
        return variable.value.min() / os.getpid(), is_in_a_heap(
            variable.value.ctypes.data
        )

    assert on_each_worker(spark, write) == [(1, True)] * 4
    assert on_each_worker(spark, write) == [(2, True)] * 4
    assert not variable.value.any()


def test_each_worker_unpickles_the_original_once(spark, broadcast, tmp_path):
    (tmp_path / "migrating.py").write_text(MIGRATING)
    spark.sparkContext.addPyFile(str(tmp_path / "migrating.py"))
    model = importlib.import_module("migrating").Model()
    model.scale, model.weights = 1, np.ones(MIB)
    variable = broadcast(model)

    def read():
        own = variable.value
        return (
            own.scale,
            own.loaded_by == os.getpid(),
            is_in_a_heap(own.weights.ctypes.data),
        )

    assert on_each_worker(spark, read) == [(2, True, True)] * 4


def test_unpersist_frees_the_copy_once_the_workers_have_dropped_it(spark, broadcast):
    variable = broadcast(np.ones(MIB))

    def read():
        return variable.value.sum(), is_in_a_heap(variable.value.ctypes.data)

    for _ in range(2):
        assert on_each_worker(spark, read) == [(MIB, True)] * 4
        variable.unpersist(blocking=True)
    cluster.assert_nothing_is_held(spark)


def test_an_array_outlives_its_destroyed_broadcast(spark):
    variable = spark.sparkContext.broadcast(np.full(MIB, 7))
    on_each_worker(spark, lambda: setattr(sys, "kept", variable.value))
    variable.destroy(blocking=True)
    other = spark.sparkContext.broadcast(np.zeros(MIB))

    def read():
        return other.value.sum(), vars(sys).pop("kept").sum()

    assert on_each_worker(spark, read) == [(0, 7 * MIB)] * 4
    other.destroy()


def test_no_buffers_or_the_switch_leave_it_to_spark(spark, broadcast):
    words = broadcast({str(n): n for n in range(200_000)})
    spark.conf.set("spark.weft.broadcast.enabled", "false")
    array = broadcast(np.ones(MIB))
    spark.conf.unset("spark.weft.broadcast.enabled")

    def read():
        return len(words.value), is_in_a_heap(array.value.ctypes.data)

    assert on_each_worker(spark, read) == [(200_000, False)] * 4
    cluster.assert_nothing_is_held(spark)
