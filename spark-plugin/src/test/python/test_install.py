"""The wheel, outside the checkout and with no flag."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from cluster import QUICK

JOB = """
import sys, weft
assert not {"pyspark", "pyarrow", "torch"} & set(sys.modules)
import numpy as np
from pyspark.sql import SparkSession

def builder():
    return SparkSession.builder.master("local-cluster[1,1,1024]")

if sys.argv[1] == "after another session":
    plain = SparkSession.builder.master("local[1]").getOrCreate()
    try:
        weft.configure(builder()).getOrCreate()
    except weft.NotRunningError as error:
        print(error)
    plain.stop()
spark = weft.configure(builder()).config("spark.weft.strict", "true").getOrCreate()
handle = weft.share(np.arange(5))
sums = spark.sparkContext.range(1, numSlices=1).map(lambda _: int(handle.open().sum()))
spark.range(0, 9, 1, 2).repartition(2).collect()
print(weft.__version__, sums.collect(), weft.status(spark).report["readBytes"]["shm"] > 0)
print(spark.conf.get("spark.jars"))
spark.stop()
"""


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pip")
    source = shutil.copytree(
        Path(__file__).parents[2] / "main/python", folder / "source"
    )
    offline = ["--no-deps", "--no-index", "--no-build-isolation"]
    target = folder / "my packages"
    jar = Path(shutil.copy(os.environ["WEFT_TEST_JARS"].split(",")[0], folder))
    subprocess.check_call(
        [sys.executable, "-m", "pip", "install", *offline, "--target", target, source],
        cwd=folder,
        env=os.environ | {"WEFT_JARS": jar.name},
    )
    (metadata,) = target.glob("*.dist-info/METADATA")
    assert "Name: weft-spark" in metadata.read_text().splitlines()
    assert (target / "weft/py.typed").exists()
    return target


@pytest.mark.parametrize("when", ["first", "after another session"])
def test_configure_is_all_that_a_job_needs(installed, tmp_path, when):
    own = shutil.make_archive(tmp_path / "own", "zip", installed / "weft", "py.typed")
    (tmp_path / "spark-defaults.conf").write_text(
        f"spark.jars {own}\nspark.ui.enabled false\n"
        f"spark.driver.extraJavaOptions {QUICK}\nspark.executor.extraJavaOptions {QUICK}"
    )
    output = subprocess.check_output(
        [sys.executable, "-c", JOB, when],
        cwd=tmp_path,
        env=os.environ
        | {"PYTHONPATH": str(installed), "SPARK_CONF_DIR": str(tmp_path)},
        text=True,
        timeout=300,
    )
    (jar,) = installed.glob("weft/jars/*.jar")
    assert f"{jar.stem.rpartition('-')[2]} [10] True" in output
    assert "own.zip" in output
    assert ("Stop it first" in output) == (when != "first")
