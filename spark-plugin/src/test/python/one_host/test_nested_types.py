"""Whatever Java's Arrow holds, pyarrow must find valid."""

import random

import pyarrow as pa
import pytest
import weft

from .random_types import frame


def rows_of(batch):
    batch.validate(full=True)
    batch.to_pandas()
    return str(batch.to_pylist())


def described(batches):
    return (pa.record_batch({"rows": [rows_of(batch)]}) for batch in batches)


@pytest.mark.parametrize("seed", range(3))
def test_random_nested_schemas_are_valid_from_tables_and_shared_batches(spark, seed):
    df = frame(spark, random.Random(seed), columns=25)
    expected = df.mapInArrow(described, "rows string").head()[0]
    java = spark._jvm.io.weft.spark.Weft
    table = weft.share(df)
    reader = java.share(df._jdf).open()
    reader.loadNextBatch()
    descriptor = java.share(reader.getVectorSchemaRoot()).toBytes()
    reader.close()

    (batch,) = table.iter_batches()
    assert rows_of(batch) == expected
    assert rows_of(weft.Shared.from_bytes(bytes(descriptor)).open()) == expected
    assert weft.map_in_arrow(df, described, "rows string").head()[0] == expected
    weft.release_all()
