import os
import signal

import pyarrow as pa
import pyarrow.compute as pc
import pytest
import weft
from pyspark.errors import PySparkException


def unchanged(batches):
    return batches


def texts(df):
    return sorted(map(repr, df.collect()))


@pytest.fixture(scope="module", autouse=True)
def small_batches(spark):
    spark.conf.set("spark.sql.execution.arrow.maxRecordsPerBatch", 7)
    yield
    spark.conf.unset("spark.sql.execution.arrow.maxRecordsPerBatch")


def test_every_type_goes_there_and_back_as_with_map_in_arrow(spark):
    arrays = [
        f"if(id % 4 = 0, null, transform(sequence(0, id % 70), "
        f"n -> cast(if(id % 9 = 8 AND n = 3, null, n) AS {kind}))) AS `{kind}s`"
        for kind in ("tinyint", "smallint", "int", "bigint", "float", "double")
    ]
    df = spark.range(0, 150, 1, 2).selectExpr(
        *arrays,
        "slice(array(1f), 1, int(id % 2)) AS `may be empty`",
        "if(id % 3 = 0, null, string(id)) AS text",
        "cast(id / 7 AS decimal(30, 4)) AS money",
        "timestamp_seconds(id * 99999) AS moment",
        "named_struct('a', id, 'b', array(array(id))) AS nested",
        "map(id, binary(string(id))) AS pairs",
        "parse_json(string(id)) AS variant",
        "null AS nothing",
    )

    def seen(batches):
        for batch in batches:
            yield pa.record_batch({"seen": [f"{batch.schema} {batch.to_pylist()}"]})

    def sliced(batches):
        for batch in batches:
            yield from (batch.slice(3), batch.slice(0, 0), batch.slice(0, 3))

    for fn, schema in ((seen, "seen string"), (sliced, df.schema)):
        ours, stock = weft.map_in_arrow(df, fn, schema), df.mapInArrow(fn, schema)
        assert ours.schema == stock.schema
        spark.conf.set("spark.weft.enabled", "false")
        expected = texts(stock)
        spark.conf.unset("spark.weft.enabled")
        assert texts(ours) == expected
        assert "WeftMapInArrow" in ours._jdf.queryExecution().executedPlan().toString()


def test_empty_partitions_no_columns_and_barriers(spark):
    def count(batches):
        yield pa.record_batch({"rows": [sum(map(len, batches))]})

    sparse = spark.range(0, 1, 1, 3)
    stock = sparse.mapInArrow(count, "rows long")
    assert texts(weft.map_in_arrow(sparse, count, "rows long", barrier=True)) == texts(
        stock
    )
    no_columns = spark.range(0, 20, 1, 2).select()
    assert weft.map_in_arrow(no_columns, count, "rows long").collect() == [(10,), (10,)]
    with_weft = no_columns.mapInArrow(count, "rows long").collect()
    spark.conf.set("spark.weft.python.udfs.enabled", "false")
    try:
        assert no_columns.mapInArrow(count, "rows long").collect() == with_weft
    finally:
        spark.conf.unset("spark.weft.python.udfs.enabled")


def test_it_is_lazy_and_can_be_chained_pruned_and_joined_to_itself(spark):
    def double(batches):
        for batch in batches:
            yield pa.record_batch({"a": batch[0], "b": pc.multiply(batch[1], 2)})

    broken = spark.range(3).selectExpr("id", "raise_error('ran')").repartition(2)
    weft.map_in_arrow(broken, double, "a long, b long").explain()

    df = spark.range(0, 30, 1, 2).selectExpr("id", "id + 1")
    for _ in range(2):
        df = weft.map_in_arrow(df, double, "a long, b long")
    joined = (
        df.alias("x").join(df.filter("a < 3").alias("y"), "a").selectExpr("x.b + y.b")
    )
    assert sorted(row[0] for row in joined.collect()) == [8, 16, 24]


def test_either_side_may_stop_early(spark):
    def first(batches):
        yield next(batches)

    df = spark.range(0, 10**12, 1, 2)
    assert len(weft.map_in_arrow(df, unchanged, "id long").take(20)) == 20
    # Spark's runner may send a function that has returned all the rest.
    df = spark.range(0, 10**5, 1, 2)
    assert len(weft.map_in_arrow(df, first, "id long").collect()) == 14


def test_a_worker_that_is_killed_midway_is_retried(spark):
    def die_once(batches):
        from pyspark import TaskContext

        for number, batch in enumerate(batches):
            if number == 2 and TaskContext.get().attemptNumber() == 0:
                os.kill(os.getpid(), signal.SIGKILL)
            yield batch

    rows = weft.map_in_arrow(spark.range(0, 50, 1, 1), die_once, "id long").collect()
    assert [row.id for row in rows] == list(range(50))


@pytest.mark.parametrize(
    ("fn", "message"),
    [
        (lambda batches: 1 / 0, "ZeroDivisionError"),
        (lambda batches: [1], "iterator of int"),
        (
            lambda batches: [pa.record_batch({"id": ["a"]})],
            "returned string for column 'id', but its schema says bigint",
        ),
    ],
)
def test_a_functions_mistakes_are_named(spark, fn, message):
    with pytest.raises(PySparkException, match=message):
        weft.map_in_arrow(spark.range(0, 9, 1, 1), fn, "id long").collect()
