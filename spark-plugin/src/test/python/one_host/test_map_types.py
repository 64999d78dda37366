"""map_in_arrow beside stock mapInArrow: the same rows, or both fail."""

import datetime
import decimal
import random

import pyarrow as pa
import pytest
import weft
from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException, PythonException

from .random_types import frame

MOMENT = datetime.datetime.fromisoformat("2020-01-02T03:04:05")

# A declared type, and the values from which pyarrow infers another.
INFERRED = [
    ("string", [None]),
    ("string", []),
    ("array<string>", [[], None]),
    ("array<float>", [[]]),
    ("array<bigint>", [[None]]),
    ("array<array<int>>", [[[]]]),
    ("map<string,int>", [None]),
    ("struct<a:bigint,b:string>", [{"a": 1, "b": None}]),
    ("struct<a:bigint>", [{"x": 1, "more": "fields"}]),
    ("decimal(10,2)", [decimal.Decimal("1.25")]),
    ("decimal(10,1)", [decimal.Decimal("1.25")]),
    ("timestamp", [MOMENT]),
    ("timestamp_ntz", [MOMENT]),
    ("interval day", [datetime.timedelta(days=2)]),
    ("string collate utf8_lcase", ["Oslo"]),
    ("string", pa.array(["large"], pa.large_string())),
]
WRONG = [
    ("int", [1]),
    ("string", [1]),
    ("array<float>", [[1.5]]),
    ("struct<a:bigint,b:bigint>", [{"a": 1}]),
    ("timestamp", pa.array([MOMENT], pa.timestamp("ns"))),
]
MISREAD_BY_STOCK = [
    ("int", pa.array([7, 7, 9], pa.int32()).dictionary_encode()),
    ("interval day to second", pa.array([90], pa.duration("s"))),
    ("bigint", [MOMENT]),
]


def outcome(call, df, fn, schema):
    try:
        return [repr(row) for row in call(df, fn, schema).collect()]
    except (Py4JJavaError, PySparkException):
        return "fails"


def both(df, fn, schema):
    ours = outcome(weft.map_in_arrow, df, fn, schema)
    df.sparkSession.conf.set("spark.weft.enabled", "false")
    stock = outcome(type(df).mapInArrow, df, fn, schema)
    df.sparkSession.conf.unset("spark.weft.enabled")
    assert ours == stock, schema
    return ours


def returning(*columns):
    arrays = {f"c{number}": pa.array(each) for number, each in enumerate(columns)}
    return lambda batches: [pa.record_batch(arrays) for _ in batches]


@pytest.fixture
def one_row(spark):
    return spark.range(0, 1, 1, 1)


@pytest.mark.parametrize(("declared", "values"), INFERRED)
def test_inferred_types_are_read_alike(one_row, declared, values):
    assert both(one_row, returning(values), f"c {declared}") != "fails"


@pytest.mark.parametrize(("declared", "values"), WRONG)
def test_wrong_types_fail_alike(one_row, declared, values):
    assert both(one_row, returning(values), f"c {declared}") == "fails"


@pytest.mark.parametrize(("declared", "values"), MISREAD_BY_STOCK)
def test_what_stock_would_misread_is_refused(one_row, declared, values):
    with pytest.raises(PythonException, match="returned .* for column 'c'"):
        weft.map_in_arrow(one_row, returning(values), f"c {declared}").collect()


def test_further_columns_such_as_a_pandas_index_are_ignored(one_row):
    assert both(one_row, returning([[1]], [5]), "c array<bigint>") == ["Row(c=[1])"]
    assert both(one_row, returning([1]), "c long, d long") == "fails"


@pytest.mark.parametrize("seed", range(3))
def test_random_schemas_through_python_objects(spark, seed):
    def inferred_again(batches):
        for batch in batches:
            columns = [
                column
                if any(kind in str(column.type) for kind in ("map", "int32", "float"))
                else pa.array(column.to_pylist())
                for column in batch.columns
            ]
            yield pa.record_batch(columns, names=batch.schema.names)

    df = frame(spark, random.Random(seed), columns=15)
    assert both(df, inferred_again, df.schema) != "fails"


@pytest.mark.parametrize(
    "column",
    [
        "string(id) COLLATE utf8_lcase AS c",
        "date'2020-03-01' - date_from_unix_date(int(id)) AS c",
        "cast(make_time(int(id), 1, 2.5) AS time(3)) AS c",
        "named_struct('a', id, 'a', string(id)) AS c",
        "array(named_struct('a', id, 'a', id + 1)) AS c",
    ],
)
def test_the_identity(spark, column):
    spark.conf.set("spark.sql.timeType.enabled", "true")
    df = spark.range(0, 3, 1, 1).selectExpr(column)
    assert both(df, lambda batches: batches, df.schema) != "fails"


def test_other_sessions_can_plan_it(spark, one_row, tmp_path):
    def unchanged(df):
        return weft.map_in_arrow(df, lambda batches: batches, "id long")

    unchanged(one_row).createOrReplaceGlobalTempView("mapped")
    assert spark.newSession().table("global_temp.mapped").count() == 1
    spark.catalog.dropGlobalTempView("mapped")

    one_row.write.parquet(str(tmp_path / "in"))
    seen = []
    stream = spark.readStream.schema("id long").parquet(str(tmp_path / "in"))
    stream.writeStream.foreachBatch(
        lambda df, _: seen.extend(unchanged(df).union(unchanged(one_row)).collect())
    ).trigger(availableNow=True).start().awaitTermination()
    assert seen == [(0,), (0,)]
