import datetime
import os
import pickle
import signal
import time
import warnings
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import weft
from cluster import is_in_a_heap, on_each_worker, total


def awkward_table():
    return pa.table(
        {
            "n": [1, None, 3],
            "text": ["a", "", None],
            "words": pa.array(["x", "y", "x"]).dictionary_encode(),
            "lists": [[1.5], None, []],
            "pairs": pa.array([[("k", 1)], [], None], pa.map_(pa.string(), pa.int8())),
            "money": [Decimal("1.10"), None, Decimal("-2.00")],
            "when": [datetime.datetime(2020, 1, 1, tzinfo=datetime.UTC), None, None],
            "nothing": pa.nulls(3),
        },
        metadata={"origin": "test"},
    )


class Model:
    def __init__(self):
        self.name = "model"
        self.layers = [np.arange(5.0), np.ones((2, 3), order="F")]


def test_every_kind_of_value_opens_in_every_worker(spark):
    table = awkward_table()
    arrow = [
        table,
        table.slice(1),
        table.slice(0, 0),
        table.to_batches()[0],
        pa.concat_tables([table, table]),
        pa.table({"narrow": pa.array([Decimal(1)], pa.decimal32(3, 0))}),
        pa.table({"seen": pa.array([[1], []], pa.list_view(pa.int8()))}),
    ]
    arrays = [
        np.arange(12).reshape(3, 4).T,
        np.arange(20.0)[::3],
        np.array(["2020-01-01"], "datetime64[ns]"),
        np.array([(1, 2.0)], [("a", ">i2"), ("b", "f4")]),
        np.array(7),
        np.empty((0, 3)),
        np.array([{"a": 1}, None]),
    ]
    frame = table.drop_columns(["nothing", "lists", "pairs"]).to_pandas()
    values = [*arrow, *arrays, frame, Model(), None, "text"]
    handles = [weft.share(value) for value in values]
    assert all(len(pickle.dumps(handle)) < 400 for handle in handles)

    for opened in on_each_worker(spark, lambda: [each.open() for each in handles]):
        for expected, found in zip(values, opened, strict=True):
            if isinstance(expected, pa.Table | pa.RecordBatch):
                assert found.equals(expected, check_metadata=True)
            elif isinstance(expected, np.ndarray):
                np.testing.assert_array_equal(found, expected, strict=True)
            elif isinstance(expected, pd.DataFrame):
                pd.testing.assert_frame_equal(found, expected)
            elif isinstance(expected, Model):
                np.testing.assert_equal(vars(found), vars(expected))
            else:
                assert found == expected
    for handle in handles:
        handle.release()
    assert total(spark, "streamed_bytes") == total(spark, "fetched_bytes") == 0


def test_buffers_are_the_heaps_own_pages_and_writable(spark, tmp_path):
    np.save(tmp_path / "numbers", np.arange(1000.0))
    numbers = np.load(tmp_path / "numbers.npy", mmap_mode="r")
    handle = weft.share(
        {"array": numbers[::2], "frame": pd.DataFrame({"x": numbers}), "model": Model()}
    )
    table = weft.share(pa.table({"x": numbers}))

    def look():
        value, column = handle.open(), table.open()["x"].chunk(0)
        arrays = [
            value["array"],
            value["frame"]["x"].to_numpy(),
            *value["model"].layers,
        ]
        untouched = value["array"][1] == 2
        value["array"][1] = value["frame"].iloc[1, 0] = -1
        return (
            untouched
            and handle.open()["frame"].iloc[1, 0] == 1
            and is_in_a_heap(column.buffers()[1].address)
            and all(is_in_a_heap(each.ctypes.data) for each in arrays)
        )

    assert on_each_worker(spark, look) == [True] * 4
    handle.release()
    table.release()


def test_a_gibibyte_read_by_four_workers_costs_one_copy(spark):
    handle = weft.share(np.ones(1 << 27))

    def proportional_size():
        with open("/proc/self/smaps_rollup") as lines:
            return next(int(each.split()[1]) << 10 for each in lines if "Pss:" in each)

    def growth():
        from pyspark import BarrierTaskContext

        before = proportional_size()
        array = handle.open()
        answer = array.sum()
        BarrierTaskContext.get().barrier()
        grown = proportional_size() - before
        BarrierTaskContext.get().barrier()
        return answer, grown

    answers, growths = zip(*on_each_worker(spark, growth), strict=True)
    handle.release()
    assert answers == (1 << 27,) * 4
    assert 0.9 < sum(growths) / (1 << 30) <= 1.2


def test_tensors_are_shared_and_a_write_stays_private(spark):
    import torch

    tied = torch.arange(6.0).reshape(2, 3)
    weights = {
        "half": torch.tensor([1.5, -2.0], dtype=torch.bfloat16),
        "in": tied,
        "out": tied.detach(),
        "turned": tied.T,
        "scalar": torch.tensor(True),
        "empty": torch.empty(0, 2),
        "parameter": torch.nn.Parameter(torch.ones(2)),
    }
    weights["parameter"].is_loaded = True
    handle = weft.share(weights)

    def write():
        with warnings.catch_warnings():
            warnings.simplefilter("error")
            own = handle.open()
        shared = is_in_a_heap(own["half"].data_ptr())
        own["half"] *= 2
        own["in"].zero_()
        return shared, own["half"].tolist(), own["out"].sum().item()

    results = spark.sparkContext.range(1, numSlices=1).map(lambda _: write()).collect()
    assert results == [(True, [3.0, -4.0], 0)]
    opened = handle.open()
    torch.testing.assert_close(opened, weights)
    assert isinstance(opened["parameter"], torch.nn.Parameter)
    assert opened["parameter"].is_loaded
    handle.release()


def test_java_and_python_open_each_others_batches(spark):
    java = spark._jvm.io.weft
    allocator = java.spark.Weft.allocator()
    for rows in (0, 50):
        root = java.arrow.testing.SampleBatches.everyType(allocator, 1, rows)
        whole = java.spark.Weft.share(root)
        with pytest.raises(TypeError, match="pyarrow has no array for column"):
            weft.Shared.from_bytes(whole.toBytes()).open()
        known = [
            field.getName()
            for field in root.getSchema().getFields()
            if "YEAR_MONTH" not in field.toString()
            and "DAY_TIME" not in field.toString()
        ]
        root.close()
        names = spark.sparkContext._gateway.new_array(spark._jvm.String, len(known))
        for number, name in enumerate(known):
            names[number] = name
        root = whole.openColumns(names)
        values = list(java.arrow.testing.SampleBatches.values(root))
        from_java = weft.Shared.from_bytes(java.spark.Weft.share(root).toBytes())
        batch = from_java.open()
        batch.validate()
        assert batch.num_rows == rows
        from_python = weft.share(batch)
        view = java.arrow.SharedBatch.fromBytes(from_python.to_bytes()).open()
        assert list(java.arrow.testing.SampleBatches.values(view)) == values
        for each in (view, root):
            each.close()
        for each in (whole, from_java, from_python):
            each.release()


def test_dictionaries_survive_a_trip_through_java(spark):
    java = spark._jvm.io.weft
    table = awkward_table()
    first = weft.share(table)
    batch = java.arrow.SharedBatch.fromBytes(first.to_bytes())
    view, dictionaries = batch.open(), batch.openDictionaries()
    second = weft.Shared.from_bytes(java.spark.Weft.share(view, dictionaries).toBytes())
    assert second.open().to_pylist() == table.to_pylist()
    view.close()
    dictionaries.close()
    first.release()
    second.release()


def test_what_is_open_outlives_its_release_also_in_a_forked_child(spark):
    handle = weft.share(np.full(100_000, 7))
    array = handle.open()
    handle.release()
    with pytest.raises(weft.UnavailableError, match="released"):
        handle.open()
    wait, go = os.pipe()
    with warnings.catch_warnings(action="ignore"):
        child = os.fork()
    if child == 0:
        os.read(wait, 1)
        os._exit(int((array != 7).any()))
    del array
    others = [weft.share(np.zeros(100_000)) for _ in range(5)]
    os.write(go, b"!")
    assert os.waitpid(child, 0)[1] == 0
    for each in others:
        each.release()


def test_a_killed_worker_leaks_neither_its_leases_nor_its_values(spark):
    handle = weft.share(np.arange(1000))

    def die_once(_):
        from pyspark import TaskContext

        array, own = handle.open(), weft.share(np.ones(1000))
        if TaskContext.get().attemptNumber() == 0:
            os.kill(os.getpid(), signal.SIGKILL)
        return array.sum(), own

    ((answer, own),) = spark.sparkContext.range(1, numSlices=1).map(die_once).collect()
    assert (answer, own.open().sum()) == (499_500, 1000)
    own.release()
    handle.release()


def test_mistakes_are_named(spark):
    with pytest.raises(weft.HeapFullError, match="spark.weft.heap.size"):
        weft.share(np.zeros(1300 << 20, np.uint8))
    with pytest.raises(ValueError, match="descriptor"):
        weft.Shared.from_bytes(b"nonsense")
    with pytest.raises(weft.WeftError, match="no GPU"):
        weft.share(awkward_table(), device=True)
    assert not weft.has_device()
    handle = weft.share([1])
    with pytest.raises(TypeError, match="Java opens only"):
        handle.to_bytes()
    handle.release()


@pytest.mark.parametrize("first_loader", ["works", "raises", "dies"])
def test_one_loader_on_the_host_succeeds(spark, tmp_path, first_loader):
    calls = tmp_path / "calls"

    def load():
        with open(calls, "a") as log:
            log.write("call\n")
        time.sleep(0.3)
        if first_loader != "works" and calls.read_text() == "call\n":
            if first_loader == "dies":
                os.kill(os.getpid(), signal.SIGKILL)
            raise OSError("no such file")
        return np.arange(10)

    def use(_):
        weights = weft.get_or_create("weights", load)
        return weights.sum(), is_in_a_heap(weights.ctypes.data)

    tasks = spark.sparkContext.range(8, numSlices=8)
    assert tasks.map(use).collect() == [(45, True)] * 8
    assert calls.read_text().count("call") == (1 if first_loader == "works" else 2)
    weft.forget("weights")


def test_a_loader_cannot_wait_for_itself(spark):
    with pytest.raises(RecursionError):
        weft.get_or_create("key", lambda: weft.get_or_create("key", int))
    assert weft.get_or_create("key", lambda: 1) == 1
    weft.forget("key")


def test_status_names_the_processes_and_escapes_text(spark):
    status = weft.status(spark)
    assert [each.name for each in status.processes] == ["driver", "0", "1"]
    assert "shm, spark" in repr(status)
    status.report["fallbacks"].append({"what": "<b>", "reason": "", "remedy": ""})
    assert "&lt;b&gt;" in status._repr_html_()
