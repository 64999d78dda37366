"""Broadcasts in workers that are set up in other ways than usual."""

import sys

import cluster
import numpy as np
import pytest
from cluster import is_in_a_heap

MIB = 1 << 20
LOCAL = {"spark.master": "local[1]"}


def read(spark, value, look):
    variable = spark.sparkContext.broadcast(value)
    tasks = spark.sparkContext.range(1, numSlices=1)
    return tasks.map(lambda _: look(variable.value)).first()


def is_shared(spark):
    total, in_heap = read(
        spark, np.ones(MIB), lambda own: (own.sum(), is_in_a_heap(own.ctypes.data))
    )
    assert total == MIB
    return in_heap


def python_with(folder, line):
    """A wrapper for the workers' Python."""
    script = folder / "python"
    script.write_text(f"#!/bin/sh\n{line}\nexec '{sys.executable}' \"$@\"\n")
    script.chmod(0o755)
    return str(script)


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"spark.python.use.daemon": "false"}, True),
        ({"spark.weft.heap.size": "0"}, True),
        ({"spark.weft.heap.size": "4m"}, False),
    ],
    ids=str,
)
def test_settings(tmp_path, settings, expected):
    with cluster.application(tmp_path, LOCAL | settings) as spark:
        assert is_shared(spark) == expected


def test_under_encryption_each_worker_reads_its_own_copy(tmp_path):
    # A tensor, since stock Spark cannot encrypt the pickle of a large NumPy array.
    torch = pytest.importorskip("torch")
    settings = LOCAL | {"spark.io.encryption.enabled": "true"}
    with cluster.application(tmp_path, settings) as spark:
        assert read(
            spark,
            torch.ones(MIB),
            lambda own: (int(own.sum()), is_in_a_heap(own.data_ptr())),
        ) == (MIB, False)


def test_a_users_daemon_and_sitecustomize_still_run(tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.marks = ['site']")
    (tmp_path / "own_daemon.py").write_text(
        "import sys, pyspark.daemon; sys.marks.append('daemon'); pyspark.daemon.manager()"
    )
    # With a second copy of Weft's, as an executor may inherit it from the driver.
    inherited = tmp_path / "weft-python" / "site"
    inherited.parent.mkdir()
    line = f"""
        cp -rT "$(echo "$PYTHONPATH" | tr : '\\n' | grep weft-python)" {inherited} || exit
        export PYTHONPATH="$PYTHONPATH:{inherited}:{tmp_path}"
    """
    monkeypatch.setenv("PYSPARK_PYTHON", python_with(tmp_path, line))
    settings = LOCAL | {"spark.python.daemon.module": "own_daemon"}
    with cluster.application(tmp_path, settings) as spark:
        assert is_shared(spark)
        assert read(spark, 0, lambda _: sys.marks) == ["site", "daemon"]


def test_a_python_that_drops_its_path_reads_its_own_copy(tmp_path, monkeypatch):
    monkeypatch.setenv("PYSPARK_PYTHON", python_with(tmp_path, "unset PYTHONPATH"))
    with cluster.application(tmp_path, LOCAL) as spark:
        assert not is_shared(spark)


@pytest.mark.parametrize("missing", ["pyarrow", "numpy"])
def test_a_python_without_a_library(tmp_path, monkeypatch, missing):
    (tmp_path / f"{missing}.py").write_text("raise ImportError")
    line = f'export PYTHONPATH="{tmp_path}:$PYTHONPATH"'
    monkeypatch.setenv("PYSPARK_PYTHON", python_with(tmp_path, line))
    with cluster.application(tmp_path, LOCAL) as spark:
        assert read(spark, list(range(MIB)), len) == MIB
        assert missing == "numpy" or is_shared(spark)
