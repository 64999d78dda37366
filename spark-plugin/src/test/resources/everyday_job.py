"""Shuffles by SQL and by RDD and shares an array, and fails unless every answer is right."""

import numpy as np
from pyspark.sql import SparkSession

spark = SparkSession.builder.config("spark.sql.shuffle.partitions", 8).getOrCreate()
sc = spark.sparkContext

counts = (
    spark.range(0, 1_000_000, 1, 4).repartition(16, "id").selectExpr("id % 10 AS key")
)
assert sorted(counts.groupBy("key").count().collect()) == [
    (key, 100_000) for key in range(10)
]

pairs = sc.range(0, 10_000, numSlices=2).map(lambda n: (n % 2, 1))
assert pairs.reduceByKey(lambda a, b: a + b).collectAsMap() == {0: 5_000, 1: 5_000}

import weft  # The session brings it.

numbers = weft.share(np.arange(2_000_000))
assert (
    sc.range(0, 4, numSlices=4).map(lambda n: int(numbers.open()[-1 - n])).sum()
    == 7_999_990
)
same = weft.map_in_arrow(counts, lambda batches: batches, counts.schema)
assert same.groupBy().sum().first()[0] == 4_500_000
spark.stop()
