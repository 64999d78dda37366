"""Values as libraries make them, and values whose handles are lost."""

import cluster
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import weft
from pyspark.errors import PythonException
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.svm import SVC


@pytest.fixture(autouse=True)
def released(spark):
    yield
    weft.release_all()
    assert weft.shared_values() == []


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_libraries_that_want_writable_buffers_work(spark):
    points = np.random.default_rng(0).normal(size=(40, 3))
    value = (
        SVC(probability=True, random_state=0).fit(points, points[:, 0] > 0),
        TfidfVectorizer().fit_transform(["b a oslo lima", "lima rome bern"]),
        pd.DataFrame({"x": pd.arrays.SparseArray([0.0, 1.0, 0.0], fill_value=0.0)}),
    )

    def use(model, matrix, frame):
        return (
            model.predict_proba(points).tolist(),
            matrix.sum(),
            (frame["x"] + frame["x"]).sum(),
        )

    handle = weft.share(value)
    assert weft.share(value).open()[1].data.flags.writeable
    assert spark.sparkContext.range(1, numSlices=1).map(
        lambda _: use(*handle.open())
    ).collect() == [use(*value)]


def test_a_broadcast_shares_tensors_and_sparse_matrices(spark):
    import torch

    layer = torch.nn.Linear(600, 600)
    value = {
        "layer": layer,
        "row": layer.weight.data[3],
        "half": torch.arange(999, dtype=torch.bfloat16),
        "bytes": torch.ones(2000, dtype=torch.uint8),
        "sparse": TfidfVectorizer().fit_transform(
            [f"w{n} w{n // 2}" for n in range(999)]
        ),
    }
    variable = spark.sparkContext.broadcast(value)

    def use(own):
        own["row"] += 1
        tensors = [own["layer"](torch.ones(600)), own["row"], own["half"], own["bytes"]]
        return [(each.dtype, each.tolist()) for each in tensors], own["sparse"].sum()

    def read(_):
        own = variable.value
        tensors = (own["layer"].weight, own["row"], own["half"], own["bytes"])
        addresses = [
            *(each.data_ptr() for each in tensors),
            own["sparse"].data.ctypes.data,
        ]
        return use(own), all(map(cluster.is_in_a_heap, addresses))

    tasks = spark.sparkContext.range(1, numSlices=1)
    assert tasks.map(read).collect() == [(use(variable.value), True)]
    variable.destroy()


def test_polars_and_duckdb_read_a_table(spark):
    import duckdb
    import polars

    rows = weft.share(spark.range(0, 100, 1, 3).selectExpr("id", "string(id) AS text"))
    assert polars.DataFrame(rows).row(-1) == (99, "99")
    assert duckdb.connect().from_arrow(rows).sum("id").fetchall() == [(4950,)]


def test_a_dictionary_of_an_extension_type_opens_as_it_was(spark):
    table = pa.Table.from_pandas(pd.DataFrame({"bin": pd.cut([1, 5, 9], [0, 4, 10])}))
    column = table["bin"].chunk(0)
    nested = pa.record_batch({"list": pa.ListArray.from_arrays([0, 3], column)})
    for value in (table, table.to_batches()[0], nested):
        assert weft.share(value).open().equals(value)


def test_a_slice_takes_its_own_room(spark):
    numbers = pa.array(np.arange(300_000))
    texts = pa.array([f"longer than a view {n}" for n in range(100_000)])
    views = texts.cast(pa.string_view())
    lists = pa.ListArray.from_arrays(np.arange(0, 300_001, 3), numbers)
    table = pa.table({"x": numbers})
    slices = [
        *(each[5:15] for each in (numbers, texts, views, lists, table["x"], table)),
        table.slice(5, 0),
        pa.table({"v": views})[5:15],
    ]
    for value in slices:
        handle = weft.share([value] if value is slices[5] else value)
        opened = handle.open()
        assert (opened[0] if value is slices[5] else opened).equals(value)
        assert handle.nbytes < 4096


def test_a_cell_that_is_run_again_replaces_its_value(spark):
    handles = [weft.share(np.full(40 << 20, run), name="big") for run in range(5)]
    table = weft.share(spark.range(3), name="small")
    weft.share(b"now bytes", name="small")

    assert handles[-1].open()[0] == 4
    for use in (handles[0].open, table.to_dataframe):
        with pytest.raises(weft.UnavailableError):
            use()
    assert [each.name for each in weft.shared_values()] == ["big", "small"]
    with pytest.raises(ValueError, match="blank"):
        weft.share(1, name=" ")


def test_values_without_a_handle_are_listed_and_released(spark):
    cluster.on_each_worker(spark, lambda: weft.share(np.ones(1000)).nbytes)
    table = weft.share(spark.range(3))

    *in_tasks, listed = weft.shared_values()

    assert len(in_tasks) == 4
    assert all(each.nbytes >= 8000 and "in task" in each.origin for each in in_tasks)
    assert listed.is_table and listed.origin.startswith("test_values.py:")
    listed.release()
    with pytest.raises(weft.UnavailableError):
        list(table.iter_batches())


def test_a_job_that_fails_releases_what_its_workers_shared(spark):
    def share_or_fail(batches):
        for batch in batches:
            weft.share(np.ones(10))
            yield pa.record_batch({"id": [1 // int(batch[0][0].as_py() < 5)]})

    with pytest.raises(PythonException, match="ZeroDivisionError"):
        spark.range(0, 6, 1, 6).mapInArrow(share_or_fail, "id long").collect()
    cluster.assert_nothing_is_held(spark)
