"""Typed into the pyspark shell, which supplies `spark`."""

import itertools


def run(spark):
    context = spark.sparkContext
    pairs = context.parallelize(range(100_000), 4).map(lambda n: (n % 1000, n))

    sums = pairs.reduceByKey(lambda a, b: a + b, 5).sortByKey().collect()
    assert sums == [(key, sum(range(key, 100_000, 1000))) for key in range(1000)]

    groups = spark.range(100_000).selectExpr("id % 7 AS k").groupBy("k").count()
    assert sum(row["count"] for row in groups.collect()) == 100_000

    # Python stops while the JVM still has rows for it.
    executors = executor_ids(context)
    wide = spark.range(500_000).selectExpr("id", "repeat('x', 100)").repartition(4)
    assert wide.rdd.mapPartitions(lambda rows: itertools.islice(rows, 3)).count() == 12
    assert executor_ids(context) == executors
    print("ANSWERS", "AGREE")


def executor_ids(context):
    infos = context._jsc.sc().statusTracker().getExecutorInfos()
    return sorted(info.port() for info in infos)
