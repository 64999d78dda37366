"""Tables as a training loop and other libraries read them."""

import pyarrow as pa
import pytest
import weft

ROWS = 1003


@pytest.fixture(scope="module")
def table(spark):
    rows = spark.range(0, ROWS, 1, 3).selectExpr("id", "array(string(id)) AS texts")
    with weft.share(rows) as shared:
        yield shared


def ids(batches):
    return [each for batch in batches for each in batch["id"].to_pylist()]


@pytest.mark.parametrize("seed", [None, 7])
@pytest.mark.parametrize(("world_size", "size"), [(1, 1000), (4, 64)])
def test_ranks_get_every_row_once_in_batches_of_the_size(table, seed, world_size, size):
    shares = [
        list(table.iter_batches(rank, world_size, batch_size=size, seed=seed))
        for rank in range(world_size)
    ]
    assert all({len(each) for each in share[:-1]} == {size} for share in shares)
    batches = [each for share in shares for each in share]
    assert sorted(ids(batches)) == list(range(ROWS))
    assert (ids(batches) == list(range(ROWS))) == (seed is None)
    for row in pa.Table.from_batches(batches).to_pylist():
        assert row["texts"] == [str(row["id"])]


@pytest.mark.parametrize("seed", [None, 7])
@pytest.mark.parametrize("size", [None, 1, 2, 50, 250, 2000])
def test_all_ranks_take_one_number_of_steps(table, seed, size):
    for world_size in (2, 3, 4, 5):
        shares = [
            list(table.iter_batches(rank, world_size, batch_size=size, seed=seed))
            for rank in range(world_size)
        ]
        assert len(set(map(len, shares))) == 1
        batches = [each for share in shares for each in share]
        assert sorted(ids(batches)) == list(range(ROWS))
        assert max(map(len, batches)) <= (size or ROWS)
        assert size == 1 or all(map(len, batches))


@pytest.mark.parametrize("size", [None, 5])
def test_a_rank_without_rows_takes_its_step_too(spark, size):
    with weft.share(spark.range(0, 2, 1, 2).selectExpr("id", "id AS other")) as two:
        shares = [
            list(two.iter_batches(rank, 3, columns=["id"], batch_size=size))
            for rank in range(3)
        ]
    assert [[each.to_pydict() for each in share] for share in shares] == [
        [{"id": rows}] for rows in ([], [0], [1])
    ]


@pytest.mark.parametrize("seed", [None, 7])
@pytest.mark.parametrize(("size", "steps"), [(50, 5), (64, 3), (251, 0)])
def test_drop_last_leaves_the_full_batches_that_all_have(table, seed, size, steps):
    shares = [
        list(table.iter_batches(rank, 4, batch_size=size, seed=seed, drop_last=True))
        for rank in range(4)
    ]
    assert [list(map(len, share)) for share in shares] == [[size] * steps] * 4
    assert len({each for share in shares for each in ids(share)}) == 4 * size * steps


def test_a_seed_and_an_epoch_decide_a_ranks_rows(table):
    def read(seed, epoch):
        return ids(table.iter_batches(1, 4, seed=seed, epoch=epoch))

    assert read(1, 2) == read(1, 2) != sorted(read(1, 2))
    assert set(read(1, 3)) != set(read(1, 2)) != set(read(2, 2))


def test_it_is_an_arrow_table_a_stream_and_a_pandas_frame(spark, table):
    assert len(table) == ROWS
    assert table.to_arrow()["id"].to_pylist() == list(range(ROWS))
    assert pa.RecordBatchReader.from_stream(table).read_all().equals(table.to_arrow())
    assert table.to_pandas().shape == (ROWS, 2)
    with weft.share(spark.range(0)) as empty:
        assert empty and empty.to_arrow().column_names == ["id"]
        assert list(empty.iter_batches(batch_size=2, seed=0)) == []


def test_with_releases_a_handle(spark):
    with weft.share([1]) as handle, weft.share(spark.range(3)) as rows:
        assert handle.value is handle.value == [1]
    for use in (handle.open, lambda: handle.value, rows.to_arrow):
        with pytest.raises(weft.UnavailableError):
            use()


def test_mistakes_raise_no_error_of_py4j(spark, table, tmp_path):
    with pytest.raises(ValueError, match="batch_size must be at least 1"):
        table.iter_batches(batch_size=0)
    with pytest.raises(ValueError, match="drop_last needs a batch_size"):
        table.iter_batches(drop_last=True)
    with pytest.raises(TypeError, match="integer"):
        table.iter_batches(seed=0.5)
    spark.range(0, 3, 1, 1).write.parquet(str(tmp_path / "rows"))
    df = spark.read.parquet(str(tmp_path / "rows"))
    (file,) = (tmp_path / "rows").glob("*.parquet")
    file.write_bytes(bytes(file.stat().st_size))
    with pytest.raises(weft.WeftError, match=file.name):
        weft.share(df)
