package io.weft.spark;

import static org.assertj.core.api.Assertions.assertThat;

import io.weft.arrow.SharedBatch;
import io.weft.arrow.testing.SampleBatches;
import io.weft.fabric.testing.Bytes;
import io.weft.spark.testing.Cluster;
import io.weft.spark.testing.Payloads;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.stream.IntStream;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.spark.HashPartitioner;
import org.apache.spark.TaskContext;
import org.apache.spark.broadcast.Broadcast;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.SparkSession;
import org.sparkproject.guava.util.concurrent.Uninterruptibles;
import scala.Tuple2;

/**
 * One job for each way that Weft carries data. Each checks its own answer, and releases what it
 * made.
 */
enum MixedJobs {
  RECORDS {
    @Override
    void check(Cluster cluster, int size) {
      assertThat(Payloads.checksum(Payloads.shuffled(cluster, size, 4, 4)))
          .isEqualTo(Payloads.expectedChecksum(size));
    }
  },
  ROWS {
    @Override
    void check(Cluster cluster, int size) {
      checkJoin(cluster, "rows", "merge", size);
    }
  },
  WEFTS_JOIN {
    @Override
    void check(Cluster cluster, int size) {
      checkJoin(cluster, "auto", "", size);
    }
  },
  ARROW {
    @Override
    void check(Cluster cluster, int size) {
      checkJoin(cluster, "arrow", "shuffle_hash", size);
    }
  },
  BROADCAST_JOIN {
    @Override
    void check(Cluster cluster, int size) {
      checkJoin(cluster, "auto", "broadcast", size);
    }
  },
  BROADCAST_ARRAY {
    @Override
    void check(Cluster cluster, int size) {
      byte[] bytes = Bytes.random(size, 300_000 * size);
      Broadcast<byte[]> shared = cluster.context.broadcast(bytes);
      assertThat(
              cluster
                  .context
                  .parallelize(List.of(0, 1, 2, 3), 4)
                  .map(unused -> Arrays.hashCode(shared.value()))
                  .collect())
          .containsOnly(Arrays.hashCode(bytes));
    }
  },
  SHARED_TABLE {
    @Override
    void check(Cluster cluster, int size) {
      long rows = 10_000L * size;
      SharedTable table = Weft.share(cluster.spark.range(0, rows, 1, 4));
      try {
        assertThat(table.toDataFrame().selectExpr("sum(id)").first().getLong(0))
            .isEqualTo(rows * (rows - 1) / 2);
      } finally {
        table.release();
      }
    }
  },
  SHARED_BATCH {
    @Override
    void check(Cluster cluster, int size) {
      int rows = 10_000 * size;
      SharedBatch batch;
      try (VectorSchemaRoot root = SampleBatches.counting(Weft.allocator(), size, rows)) {
        batch = Weft.share(root);
      }
      try {
        assertThat(
                cluster
                    .context
                    .parallelize(List.of(0, 1, 2, 3), 4)
                    .map(
                        unused -> {
                          try (VectorSchemaRoot view = batch.open()) {
                            return SampleBatches.counts(view, size, rows);
                          }
                        })
                    .collect())
            .containsOnly(true);
      } finally {
        batch.release();
      }
    }
  };

  /** A job moves up to about {@code size} megabytes. */
  abstract void check(Cluster cluster, int size);

  /**
   * The first attempt of one map task is slow enough for speculation, and still writes its output.
   */
  static void shuffleWithAStraggler(Cluster cluster) {
    assertThat(
            cluster
                .context
                .parallelize(IntStream.range(0, 4000).boxed().toList(), 4)
                .mapToPair(
                    id -> {
                      if (id == 500 && TaskContext.get().attemptNumber() == 0) {
                        Uninterruptibles.sleepUninterruptibly(2, TimeUnit.SECONDS);
                      }
                      return new Tuple2<>(id % 10, (long) id);
                    })
                .partitionBy(new HashPartitioner(3))
                .values()
                .reduce(Long::sum))
        .isEqualTo(3999L * 4000 / 2);
  }

  private static void checkJoin(Cluster cluster, String exchange, String hint, int size) {
    SparkSession spark = cluster.spark.newSession();
    spark.conf().set("spark.weft.exchange", exchange);
    spark.conf().set("spark.sql.autoBroadcastJoinThreshold", -1);
    long rows = 10_000L * size;
    Dataset<Row> texts =
        spark.range(0, rows, 1, 4).selectExpr("id AS k", "concat(repeat('x', 40), id) AS text");
    Dataset<Row> halves = spark.range(0, rows / 2, 1, 2).selectExpr("2 * id AS k", "id AS half");
    long pairs = rows / 2;
    assertThat(
            texts
                .join(hint.isEmpty() ? halves : halves.hint(hint), "k")
                .selectExpr("count(*)", "sum(bigint(substr(text, 41)) + half)")
                .first())
        .isEqualTo(RowFactory.create(pairs, 3 * pairs * (pairs - 1) / 2));
  }
}
