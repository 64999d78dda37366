"""Applications with two executor processes, and questions about them."""

import gc
import os
import time
from contextlib import contextmanager

import pyspark
import weft
from pyspark.sql import SparkSession

QUICK = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
PLUGIN = "io.weft.spark.WeftPlugin"


@contextmanager
def application(folder, settings):
    """Each executor has two cores, unless the settings say otherwise."""
    defaults = {
        "spark.master": "local-cluster[2,2,1024]",
        "spark.cores.max": "4",
        "spark.scheduler.minRegisteredResourcesRatio": "1",
        "spark.jars": os.environ["WEFT_TEST_JARS"],
        "spark.plugins": PLUGIN,
        "spark.weft.strict": "true",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.shuffle.partitions": "4",
        "spark.sql.session.timeZone": "UTC",
        "spark.sql.warehouse.dir": str(folder / "warehouse"),
        # Longer than a socket's path may be, as on YARN.
        "spark.local.dir": str(folder / ("long" * 25)),
        "spark.driver.extraJavaOptions": QUICK,
        "spark.executor.extraJavaOptions": QUICK,
        # Workers must get the module from Spark, and not inherit the driver's.
        "spark.executorEnv.PYTHONPATH": "",
    }
    if pyspark.__version__ < "4":
        defaults["spark.shuffle.manager"] = "io.weft.spark.WeftShuffleManager"
        defaults["spark.executor.extraClassPath"] = defaults["spark.jars"]
    spark = SparkSession.builder.config(map=defaults | settings).getOrCreate()
    system = spark._jvm.java.lang.System
    try:
        yield spark
    finally:
        spark.stop()
        # The first application's settings became the JVM's properties.
        for key in settings:
            system.clearProperty(key)


def on_each_worker(spark, work):
    """Runs in four tasks that start together, two on each executor."""
    tasks = spark.sparkContext.range(4, numSlices=4)
    return tasks.barrier().mapPartitions(lambda _: [work()]).collect()


def usages(spark):
    """The driver's, and each executor's."""
    return [
        weft.usage(),
        *{each.process: each for each in on_each_worker(spark, weft.usage)}.values(),
    ]


def total(spark, figure):
    return sum(getattr(each, figure) for each in usages(spark))


def assert_nothing_is_held(spark):
    def held():
        gc.collect()
        spark._jvm.System.gc()  # Only that makes Spark remove a finished shuffle.
        return [
            (each.heap_used, each.leases, each.held_by_python) for each in usages(spark)
        ]

    deadline = time.monotonic() + 30
    while (left := held()) != [(0, 0, 0)] * 3 and time.monotonic() < deadline:
        time.sleep(0.2)
    assert left == [(0, 0, 0)] * 3, left


def is_in_a_heap(address):
    with open("/proc/self/maps") as mappings:
        for line in mappings:
            start, end = (int(part, 16) for part in line.split()[0].split("-"))
            if start <= address < end:
                return "weft-" in line
    return False
