"""Teams and exchanges where there is no GPU."""

import cluster
import numpy as np
import pyarrow as pa
import pytest
import teams
import torch
import weft


def test_members_put_get_signal_and_gather_without_the_socket(spark):
    before = cluster.total(spark, "streamed_bytes")
    assert cluster.on_each_worker(spark, teams.ring) == teams.RING
    assert cluster.total(spark, "streamed_bytes") == before


def test_a_mistake_is_named_and_writes_nothing(spark):
    assert cluster.on_each_worker(spark, teams.mistakes) == [0, 6, 12, 18]
    with pytest.raises(weft.TeamError, match="barrier stage"):
        weft.team()


def test_a_missing_member_and_a_missing_gpu_are_named(spark):
    def work():
        with weft.team() as team:
            with pytest.raises(weft.TeamError, match="Member 0 has no GPU"):
                team.tensor(1, device=True)
            if team.rank != 2:
                with pytest.raises(weft.TeamError, match="member 2"):
                    team.barrier()
            return team.rank

    assert cluster.on_each_worker(spark, work) == [0, 1, 2, 3]
    with pytest.raises(weft.WeftError, match="spark.weft.transports"):
        weft.get_or_create("none", lambda: np.ones(1), device=True)


def test_an_exchange_brings_each_batch_to_its_partition(spark):
    def batches(source):
        texts = pa.record_batch({"text": ["x", str(source), None]})
        yield np.int64(0), texts[1:]
        yield 1, {"points": np.full((2, 3), source)[:, ::2], "n": torch.arange(2)}
        yield 1, pa.table({"text": pa.array([], pa.string())})

    sources = spark.sparkContext.range(3, numSlices=3)
    found = weft.exchange(sources.flatMap(batches), 3).map(pa.RecordBatch.to_pylist)
    texts, points, nothing = (sorted(each, key=str) for each in found.glom().collect())
    assert texts == [[{"text": str(n)}, {"text": None}] for n in range(3)]
    assert points == [[]] * 3 + [
        [{"points": [n, n], "n": row} for row in range(2)] for n in range(3)
    ]
    assert nothing == []


@pytest.mark.parametrize(
    ("pair", "cause"),
    [
        ((2, {"a": [1]}), "ints from 0 to 1"),
        ((0, {"a": [1], "b": [1, 2]}), "columns of one length"),
        ((0, "text"), "not a str"),
    ],
)
def test_an_exchange_names_a_bad_pair(spark, pair, cause):
    with pytest.raises(Exception, match=cause):
        weft.exchange(spark.sparkContext.parallelize([pair], 1), 2).count()
