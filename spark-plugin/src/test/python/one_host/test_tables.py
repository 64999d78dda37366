import functools
import pickle

import pyarrow as pa
import pytest
import weft
from cluster import is_in_a_heap, on_each_worker, total

ROWS = 10_001


@pytest.fixture(scope="module")
def table(spark):
    rows = spark.range(0, ROWS, 1, 3).selectExpr(
        "id", "string(id) AS text", "array(float(id), if(id % 5 = 0, null, 1f)) AS pair"
    )
    shared = weft.share(rows)
    yield shared
    shared.release()


def test_it_is_a_dataframe_again(table):
    again = table.to_dataframe().selectExpr("sum(id)", "sum(pair[0])", "count(pair[1])")
    assert tuple(again.first()) == (ROWS * (ROWS - 1) // 2,) * 2 + (8000,)
    assert (table.num_rows, table.column_names) == (ROWS, ["id", "text", "pair"])
    assert len(pickle.dumps(table)) < 1000


@pytest.mark.parametrize("world_size", [1, 2, 7])
def test_ranks_get_even_shares_of_every_row_once(table, world_size):
    shares = [
        pa.Table.from_batches(table.iter_batches(rank, world_size))
        for rank in range(world_size)
    ]
    assert max(map(len, shares)) - min(map(len, shares)) <= 1
    assert pa.concat_tables(shares)["text"].to_pylist() == list(map(str, range(ROWS)))


def test_workers_read_chosen_columns_in_place(spark, table):
    def read():
        batches = list(table.iter_batches(columns=["id"]))
        in_place = all(is_in_a_heap(each[0].buffers()[1].address) for each in batches)
        return batches[0].schema.names, sum(map(len, batches)), in_place

    assert on_each_worker(spark, read) == [(["id"], ROWS, True)] * 4
    assert total(spark, "streamed_bytes") == 0


def epochs(table):
    from torch.utils.data import DataLoader, IterableDataset, get_worker_info

    class Ids(IterableDataset):
        def __iter__(self):
            worker = get_worker_info()
            for batch in table.iter_batches(worker.id, worker.num_workers):
                yield batch["id"].to_pylist()

    loader = DataLoader(Ids(), None, num_workers=2, multiprocessing_context="fork")
    return [sorted(id for batch in loader for id in batch) for _ in range(2)]


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_data_loaders_children_read_it_over_several_epochs(spark, table):
    expected = [list(range(ROWS))] * 2
    assert epochs(table) == expected
    in_a_worker = spark.sparkContext.range(1, numSlices=1).map(lambda _: epochs(table))
    assert in_a_worker.collect() == [expected]


def test_a_spawned_child_reads_it(table):
    import multiprocessing

    with multiprocessing.get_context("spawn").Pool(1) as pool:
        counts = pool.map(functools.partial(count_rows, table), range(2))
    assert counts == [ROWS // 2, ROWS // 2 + 1]


def count_rows(table, rank):
    return sum(map(len, table.iter_batches(rank, 2)))


def test_mistakes_are_named(spark, table):
    with pytest.raises(ValueError, match="no rank 2"):
        table.iter_batches(2, 2)
    with pytest.raises(ValueError, match="no column 'other'"):
        next(table.iter_batches(columns=["other"]))
    released = weft.share(spark.range(3))
    released.release()
    with pytest.raises(weft.UnavailableError, match="released"):
        next(released.iter_batches())
