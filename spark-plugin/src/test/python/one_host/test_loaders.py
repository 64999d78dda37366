"""get_or_create keeps a value for each process, and notices another loader."""

import functools
import importlib.metadata
import importlib.util
import os
import threading
import types

import cluster
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import weft
from cluster import on_each_worker
from pyspark.sql import functions as F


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


def test_tasks_that_capture_their_own_number_get_it_and_leave_few_values(spark):
    tasks = spark.sparkContext.range(16, numSlices=16)
    numbers = tasks.map(lambda n: weft.get_or_create("model", lambda: n))
    assert numbers.collect() == list(range(16))
    assert len(weft.shared_values()) <= 4


def test_a_task_that_goes_through_many_loaders_leaves_few_values(spark):
    rows = spark.sparkContext.range(30, numSlices=1)
    numbers = rows.map(lambda n: weft.get_or_create("model", lambda: n))
    assert numbers.collect() == list(range(30))
    assert len(weft.shared_values()) == 8


def test_two_functions_with_one_key_each_load_their_own_once(spark, tmp_path):
    def scorer(name):
        path = tmp_path / name
        path.write_text(name)

        def load():
            with open(tmp_path / "calls", "a") as calls:
                calls.write(name)
            return path.read_text()

        return F.udf(lambda _: weft.get_or_create("model", load))("id")

    rows = spark.range(0, 40, 1, 4).select(scorer("a"), scorer("b")).collect()
    assert set(map(tuple, rows)) == {("a", "b")}
    assert sorted((tmp_path / "calls").read_text()) == ["a", "b"]


def use_everywhere(spark, loader, **how):
    """The number that the workers get, from the key's only value."""
    use = functools.partial(weft.get_or_create, "model", loader, **how)
    (number,) = set(on_each_worker(spark, lambda: int(use())))
    assert [each.name for each in weft.status(spark).values] == ["model"]
    return number


def last_is(number):
    return np.append(np.zeros(100_000), number)


def loader_of_an_array(spark, number):
    weights = last_is(number)
    return lambda: weights[-1]


def loader_of_a_broadcast(spark, number):
    weights = spark.sparkContext.broadcast([number])
    return lambda: weights.value[-1]


@pytest.mark.parametrize("loader_of", [loader_of_an_array, loader_of_a_broadcast])
def test_new_data_replaces_the_value(spark, loader_of):
    assert [use_everywhere(spark, loader_of(spark, n)) for n in (1, 2)] == [1, 2]


def test_a_version_replaces_the_value(spark):
    def load():
        return int.from_bytes(os.urandom(8), "big")

    a, again, b = (use_everywhere(spark, load, version=each) for each in "aab")
    assert a == again != b


@pytest.mark.parametrize("how", ["by Python", "natively", "from a folder"])
def test_a_changed_file_replaces_the_value(spark, tmp_path, how):
    folder, file = str(tmp_path), str(tmp_path / "model.parquet")
    halves = file[:5], file[5:]

    def first_of(source):
        return pq.read_table(source)[0][0].as_py()

    def by_python():
        with open("".join(halves), "rb") as stream:
            return first_of(stream)

    loader = {
        "by Python": by_python,
        "natively": lambda: first_of(file),
        "from a folder": lambda: first_of(folder),
    }[how]
    for number in (1, 2):
        pq.write_table(pa.table({"n": [number]}), file)
        assert use_everywhere(spark, loader) == number
        values = weft.shared_values()
        assert weft.get_or_create("model", loader) == number
        assert use_everywhere(spark, loader) == number
        assert weft.shared_values() == values


def test_a_file_that_comes_or_is_rewritten_at_once_is_noticed(spark, tmp_path):
    def load():
        try:
            return (tmp_path / "model").read_text()
        except FileNotFoundError:
            return None

    assert weft.get_or_create("model", load) is None
    for text in "0123456789":
        (tmp_path / "model").write_text(text)
        assert weft.get_or_create("model", load) == text


def test_a_relative_path_follows_the_working_folder(spark, tmp_path, monkeypatch):
    for name in "ab":
        (tmp_path / name).mkdir()
        monkeypatch.chdir(tmp_path / name)
        np.save("model.npy", name)
        assert weft.get_or_create("model", lambda: str(np.load("model.npy"))) == name


def holders():
    """Functions that put a number into some data."""
    yield lambda n: last_is(n)[::-2]
    yield lambda n: np.array([{"n": n}], object)
    yield lambda n: [*range(5000), n]
    yield lambda n: {(0, n), "other"}
    yield lambda n: {str(each): n * (each == 4000) for each in range(5000)}
    yield lambda n: pd.DataFrame({"n": last_is(n)})
    yield lambda n: pa.table({"n": last_is(n)})
    yield lambda n: types.SimpleNamespace(n=n)
    yield lambda n: types.SimpleNamespace(lock=threading.Lock(), address=str(n))
    yield lambda n: functools.cache(lambda: n)
    yield lambda n: type("Model", (), {"n": n, "__module__": "__main__"})
    if importlib.util.find_spec("torch"):  # not beside the older PySparks
        import torch

        yield lambda n: torch.tensor(last_is(n), dtype=torch.bfloat16)


def test_any_data_counts_by_its_contents(spark):
    def load_for(data):
        return weft.get_or_create("model", lambda: (type(data).__name__, os.urandom(8)))

    for hold in holders():
        first, again, other = (load_for(hold(n)) for n in (1, 1, 2))
        assert first == again != other


def test_a_setting_in_a_module_counts(spark):
    settings = types.ModuleType("settings")
    for settings.path in "ab":
        assert weft.get_or_create("model", lambda: settings.path) == settings.path


def test_a_loader_that_imports_logs_and_opens_a_handle_runs_once(spark, tmp_path):
    def load():
        importlib.metadata.version("numpy")
        with open(tmp_path / "log", "a") as log:
            log.write("loaded")
        return handle.open(), os.urandom(8)

    with weft.share(1) as handle:
        first = weft.get_or_create("model", load)
        with open(tmp_path / "log", "a") as log:
            log.write("scored")
        assert (
            on_each_worker(spark, lambda: weft.get_or_create("model", load))
            == [first] * 4
        )


class Scorer:
    def __init__(self, number):
        self.number = number
        self.rows = 0

    def read(self):
        return self.number, os.urandom(8)

    def load(self):
        return self.read()

    def score(self):
        self.rows += 1
        self.model = weft.get_or_create("model", self.load)
        self.other = weft.get_or_create("other", lambda: self.load())
        return self.model, self.other


def test_only_the_attributes_that_a_loader_reads_count(spark):
    scorer = Scorer(1)
    assert scorer.score() == scorer.score() == Scorer(1).score()
    assert [each[0] for each in Scorer(2).score()] == [2, 2]
    weft.forget("other")


def test_a_loader_may_change_what_it_refers_to(spark):
    calls = []
    for _ in range(3):
        weft.get_or_create("model", lambda: calls.append(1))
    assert calls == [1]


class Counted(os.PathLike):
    """Notes each time that it is looked at."""

    looks = 0

    def __fspath__(self):
        Counted.looks += 1
        assert Counted.looks < 1000
        return "nowhere"


def looks_at(data):
    Counted.looks = 0
    weft.get_or_create("model", lambda: len(data))
    return Counted.looks


def test_each_object_is_read_once_however_it_is_reached(spark):
    once = looks_at([Counted()])
    shared = [Counted()]
    for _ in range(5000):
        shared = [shared, shared]
    assert looks_at(shared) == once
    knot = [[Counted()] for _ in range(20)]
    for each in knot:
        each += knot
    assert looks_at(knot) == 20 * once


def test_a_task_reads_large_data_once_and_sees_it_change(spark):
    def work(_):
        data = [Counted(), *([n] for n in range(2000))]
        looks = [looks_at(data) for _ in range(3)]
        weights = np.zeros(100_000)
        sums = []
        for _ in range(2):
            weights += 1
            sums.append(weft.get_or_create("model", weights.sum))
        return looks[0] > 0, looks[1:], sums

    found = spark.sparkContext.range(1, numSlices=1).map(work).first()
    assert found == (True, [0, 0], [100_000, 200_000])


def test_status_shows_how_much_stays_on_shared_pages(spark):
    with weft.share([Copying(), np.ones(3000)], name="half") as handle:
        assert weft.status(spark).values[0].shared_bytes is None
        on_each_worker(spark, lambda: len(handle.open()))
        status = weft.status(spark)
    assert [(each.name, each.shared_bytes) for each in status.values] == [
        ("half", 24_000)
    ]
    assert "23.4 KiB" in repr(status)
