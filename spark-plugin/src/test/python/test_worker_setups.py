"""Broadcasts in workers that are set up in other ways than usual."""

import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import cluster
import numpy as np
import pytest
from cluster import is_in_a_heap
from pyspark.sql import functions as F
from stand_in import eventually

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
    # With a second copy of Weft's.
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


AGENT = """
import os, sys
from importlib import machinery, util

others = [entry for entry in sys.path if entry != os.path.dirname(__file__)]
if spec := machinery.PathFinder.find_spec("sitecustomize", others):
    spec.loader.exec_module(util.module_from_spec(spec))
sys.starts = getattr(sys, "starts", 0) + 1

class Watcher:
    def find_spec(self, name, path, target=None):
        sys.saw_it = name == "pyspark.taskcontext" or getattr(sys, "saw_it", False)

sys.meta_path.insert(sys.meta_path.index(machinery.PathFinder), Watcher())
"""


def test_a_sitecustomize_that_chains_runs_once_before_or_after(tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text(AGENT)
    line = 'export PYTHONPATH="$FIRST:$PYTHONPATH"'
    monkeypatch.setenv("PYSPARK_PYTHON", python_with(tmp_path, line))
    with cluster.application(tmp_path, LOCAL) as spark:
        for variable in ("PYTHONPATH", "FIRST"):
            spark.sparkContext.environment[variable] = str(tmp_path)
            assert read(spark, 0, lambda _: (sys.starts, sys.saw_it)) == (1, True)
            assert is_shared(spark)


@pytest.mark.parametrize("damage", ["raise OSError", "not Python at all"])
def test_a_broken_hook_leaves_the_worker_as_it_is(tmp_path, monkeypatch, damage):
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.marks = ['site']")
    line = f"""
        echo '{damage}' > "${{PYTHONPATH%%:*}}/_weft_hook.py"
        export PYTHONPATH="$PYTHONPATH:{tmp_path}"
    """
    monkeypatch.setenv("PYSPARK_PYTHON", python_with(tmp_path, line))
    with cluster.application(tmp_path, LOCAL) as spark:
        assert not is_shared(spark)
        assert read(spark, 0, lambda _: sys.marks) == ["site"]


def is_hooked(_=None):
    return "weft-python" in getattr(sys.modules.get("sitecustomize"), "__file__", "")


def test_only_workers_see_the_hook_and_only_while_weft_is_on(tmp_path):
    def path_of_a_child(_):
        return subprocess.check_output(["env"], text=True)

    with cluster.application(tmp_path, {"spark.weft.enabled": "false"}) as spark:
        rows = spark.sparkContext.range(1, numSlices=1)
        query = spark.range(0, 1, 1, 1).select(F.udf(is_hooked, "boolean")("id"))
        for is_on in (False, True, False):
            assert rows.map(is_hooked).first() == is_on
            assert query.select("*").first()[0] == is_on
            assert is_shared(spark) == is_on
            script = "SELECT TRANSFORM(id) USING 'cat; env' AS (line) FROM range(1)"
            for environment in (
                str(spark.sql(script).collect()),
                rows.map(path_of_a_child).first(),
                str(spark._jvm.System.getenv()),
            ):
                assert "PATH" in environment
                assert "weft-python/site" not in environment
            spark.conf.set("spark.weft.enabled", not is_on)

        # Its own pool must kill the worker of a cancelled task.
        pid = tmp_path / "pid"

        def hang(_):
            pid.write_text(str(os.getpid()))
            time.sleep(100)

        with ThreadPoolExecutor() as threads:
            threads.submit(rows.map(hang).collect)
            eventually(lambda: pid.exists() and pid.read_text())
            spark.sparkContext.cancelAllJobs()
        eventually(lambda: not os.path.exists(f"/proc/{pid.read_text()}"))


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
