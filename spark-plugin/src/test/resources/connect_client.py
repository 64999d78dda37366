"""A Spark Connect client. The argument is the server's port."""

import sys

from pyspark.sql import SparkSession

spark = SparkSession.builder.remote(f"sc://127.0.0.1:{sys.argv[1]}").getOrCreate()
spark.conf.set("spark.sql.shuffle.partitions", "4")
for exchange in ("rows", "arrow"):
    spark.conf.set("spark.weft.exchange", exchange)
    names = spark.range(70).selectExpr("id AS k", "id % 7 AS name").hint("broadcast")
    rows = spark.range(70_000).selectExpr("id % 70 AS k").join(names, "k")
    counts = rows.groupBy("name").count().orderBy("name").collect()
    assert [tuple(row) for row in counts] == [(name, 10_000) for name in range(7)]
print("ANSWERS", "AGREE")
