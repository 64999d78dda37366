"""get_or_create keeps a value for each process, and notices another loader."""

import functools
import os

import cluster
import numpy as np
import pytest
import weft
from cluster import on_each_worker


class Copying:
    """Copies its buffer when it is unpickled, as scikit-learn's trees do."""

    def __init__(self):
        self.nodes = np.ones(1000)

    def __setstate__(self, state):
        self.nodes = state["nodes"].copy()


@pytest.fixture(autouse=True)
def forgotten(spark):
    yield
    weft.forget("model")


def test_a_worker_opens_it_once_and_lets_go_after_forget(spark):
    def identity():
        return os.getpid(), id(weft.get_or_create("model", lambda: np.ones(1000)))

    assert set(on_each_worker(spark, identity)) == set(on_each_worker(spark, identity))
    weft.forget("model")
    cluster.assert_nothing_is_held(spark)


def cell(source):
    """As a notebook runs it."""
    names = {"__name__": "__main__", "partial": functools.partial}
    exec(source, names)  # noqa: S102
    return names["load"]


@pytest.mark.parametrize(
    "source",
    [
        "def load(): return {}",
        "VERSION = {}\ndef load(): return VERSION",
        "CONFIG = dict(version=[{}])\ndef load(): return CONFIG['version'][0]",
        "def helper(): return {}\ndef load(): return helper()",
        "load = partial(int, '{}')",
        "class Model:\n def __init__(self): self.n = {}\ndef load(): return Model().n",
    ],
)
def test_an_edited_loader_replaces_the_value(spark, source):
    for version in (1, 2):
        use = functools.partial(
            weft.get_or_create, "model", cell(source.format(version))
        )
        assert on_each_worker(spark, use) == [version] * 4
        (value,) = weft.shared_values()
        assert use() == version
        assert weft.shared_values() == [value]


def test_tasks_that_capture_their_own_number_share_one_value(spark):
    tasks = spark.sparkContext.range(8, numSlices=8)
    assert (
        len(set(tasks.map(lambda n: weft.get_or_create("model", lambda: n)).collect()))
        == 1
    )


def test_status_shows_how_much_stays_on_shared_pages(spark):
    with weft.share([Copying(), np.ones(3000)], name="half") as handle:
        assert weft.status(spark).values[0].shared_bytes is None
        on_each_worker(spark, lambda: len(handle.open()))
        status = weft.status(spark)
    assert [(each.name, each.shared_bytes) for each in status.values] == [
        ("half", 24_000)
    ]
    assert "23.4 KiB" in repr(status)
