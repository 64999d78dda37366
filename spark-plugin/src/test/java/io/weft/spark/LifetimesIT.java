package io.weft.spark;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import io.weft.arrow.SharedBatch;
import io.weft.arrow.testing.SampleBatches;
import io.weft.spark.testing.Cluster;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.stream.IntStream;
import org.apache.arrow.memory.RootAllocator;
import org.apache.arrow.vector.BigIntVector;
import org.apache.arrow.vector.FieldVector;
import org.apache.arrow.vector.IntVector;
import org.apache.arrow.vector.VarCharVector;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.arrow.vector.dictionary.Dictionary;
import org.apache.arrow.vector.dictionary.DictionaryEncoder;
import org.apache.arrow.vector.dictionary.DictionaryProvider.MapDictionaryProvider;
import org.apache.arrow.vector.ipc.ArrowReader;
import org.apache.arrow.vector.types.pojo.DictionaryEncoding;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.broadcast.Broadcast;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.functions;
import org.apache.spark.sql.util.ArrowUtils;
import org.assertj.core.api.ThrowableAssert.ThrowingCallable;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.AfterParameterizedClassInvocation;
import org.junit.jupiter.params.BeforeParameterizedClassInvocation;
import org.junit.jupiter.params.Parameter;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.ValueSource;
import scala.Tuple2;

/**
 * What becomes of batches and views when tasks end: mapped under Java's serializer, copied under
 * Kryo.
 */
@ParameterizedClass
@ValueSource(booleans = {true, false})
@Timeout(240)
class LifetimesIT {
  private static final int ROWS = 100_000;

  /** In an executor: what a task has left for a later one to read. */
  private static final List<Callable<Object>> LEFT = new ArrayList<>();

  private static Cluster cluster;

  @Parameter boolean mapped;

  @BeforeParameterizedClassInvocation
  static void start(boolean mapped) {
    cluster =
        mapped
            ? Cluster.weft("spark.weft.heap.size=64m")
            : Cluster.weft(
                "spark.weft.heap.size=64m",
                "spark.weft.transports=spark",
                "spark.serializer=org.apache.spark.serializer.KryoSerializer");
  }

  @AfterParameterizedClassInvocation
  static void stop() {
    cluster.close();
  }

  @AfterEach
  void nothingLeaks() {
    cluster.removeAllShuffles();
    assertThat(Weft.sharedValues()).isEmpty();
    cluster.awaitNothingHeld();
  }

  private static SharedBatch share(long first, int rows) {
    return Weft.share(SampleBatches.counting(Weft.allocator(), first, rows));
  }

  private static JavaRDD<Integer> tasks(int count) {
    return cluster.context.parallelize(IntStream.range(0, count).boxed().toList(), count);
  }

  private static void awaitValues(int count) {
    await().until(Weft::sharedValues, values -> values.size() == count);
  }

  private static void collectGarbageEverywhere() {
    System.gc();
    cluster.onEachExecutor(
        () -> {
          System.gc();
          return 0;
        });
  }

  /** Keeps only a vector, and its data as an NIO buffer. */
  private static void leave(VectorSchemaRoot root) {
    BigIntVector vector = (BigIntVector) root.getVector(0);
    ByteBuffer bytes = vector.getDataBuffer().nioBuffer(0, 80).order(ByteOrder.LITTLE_ENDIAN);
    LEFT.add(() -> List.of(vector.getValueCount() > 9, vector.get(9), bytes.getLong(72)));
  }

  @Test
  void aThreadThatOutlivesItsTaskReadsItsOwnValues() {
    SharedBatch shared = share(0, ROWS);
    SharedTable table = Weft.share(cluster.spark.range(0, ROWS, 1, 1));
    Broadcast<VectorSchemaRoot> broadcast;
    try (VectorSchemaRoot root = SampleBatches.counting(Weft.allocator(), 0, ROWS)) {
      broadcast = cluster.context.broadcast(root);
    }
    Weft.exchange(
            tasks(1)
                .mapToPair(
                    task -> new Tuple2<>(0, SampleBatches.counting(Weft.allocator(), 0, ROWS))),
            1)
        .foreach(LifetimesIT::leave);
    table.batches().foreachPartition(batches -> leave(batches.next()));
    tasks(1)
        .foreach(
            task -> {
              leave(shared.open());
              leave(shared.open(ArrowUtils.rootAllocator()));
              leave(broadcast.value());
              ArrowReader reader = table.open();
              reader.loadNextBatch();
              leave(reader.getVectorSchemaRoot());
            });
    shared.release();
    table.release();
    broadcast.destroy(true);
    cluster.removeAllShuffles();
    collectGarbageEverywhere();
    SharedBatch other = share(7777, ROWS);

    List<List<Object>> seen =
        cluster.onEachExecutor(
            () -> {
              try (VectorSchemaRoot unused = other.open()) {
                List<Object> values = new ArrayList<>();
                for (Callable<Object> read : LEFT) {
                  values.add(read.call().toString());
                }
                LEFT.clear();
                return values;
              }
            });

    assertThat(seen.stream().flatMap(List::stream)).hasSize(6).containsOnly("[true, 9, 9]");
    other.release();
  }

  @Test
  void aThreadThatOutlivesItsJoinThrows() {
    Dataset<Row> joined =
        cluster
            .spark
            .range(0, 1000, 1, 1)
            .join(
                functions.broadcast(cluster.spark.range(ROWS).selectExpr("id", "id * 2 AS twice")),
                "id");
    joined
        .queryExecution()
        .toRdd()
        .toJavaRDD()
        .foreachPartition(
            rows -> {
              assertThat(rows.hasNext() ? rows.next().getLong(1) : -1).isZero();
              LEFT.add(() -> rows.hasNext() ? rows.next().getLong(1) : "no more rows");
            });

    List<String> seen =
        cluster.onEachExecutor(
            () -> {
              Thread.sleep(600);
              try {
                return LEFT.isEmpty() ? "" : LEFT.remove(0).call().toString();
              } catch (IllegalStateException e) {
                return e.getMessage();
              }
            });

    // A table that cannot be mapped is an array, which stays.
    assertThat(seen).containsOnly("", mapped ? "a join was read after its task had ended" : "2");
  }

  @Test
  void viewsThatTasksLeaveOpenHoldUpNeitherAnAllocatorNorAHeap() {
    for (int round = 0; round < 4; round++) {
      SharedBatch large = share(round, 5_000_000);
      assertThat(
              cluster.onEachExecutor(
                  () -> {
                    long before = ArrowUtils.rootAllocator().getAllocatedMemory();
                    large.open(ArrowUtils.rootAllocator());
                    large.open();
                    return before;
                  }))
          .containsOnly(0L);
      large.release();
    }
  }

  @Test
  void aWriteToABroadcastStaysInItsTask() {
    for (int rows : List.of(ROWS, 9_000_000)) {
      Broadcast<VectorSchemaRoot> broadcast;
      try (VectorSchemaRoot root = SampleBatches.counting(ArrowUtils.rootAllocator(), 1, rows)) {
        broadcast = cluster.context.broadcast(root);
      }
      assertThat(
              tasks(6)
                  .map(
                      task -> {
                        BigIntVector vector = (BigIntVector) broadcast.value().getVector(0);
                        long before = vector.get(0);
                        vector.set(0, 999);
                        return before + vector.get(0) + vector.get(rows - 1);
                      })
                  .collect())
          .containsOnly(1000L + rows);
      broadcast.destroy(true);
    }
  }

  /** One row, whose index is 0 whatever its word. */
  private static VectorSchemaRoot encoded(String word, boolean withDictionary) {
    VarCharVector words = new VarCharVector("city", new RootAllocator());
    words.setSafe(0, word.getBytes(StandardCharsets.UTF_8));
    words.setValueCount(1);
    Dictionary dictionary = new Dictionary(words, new DictionaryEncoding(1, false, null));
    VectorSchemaRoot root =
        VectorSchemaRoot.of((FieldVector) DictionaryEncoder.encode(words, dictionary));
    return withDictionary
        ? Weft.withDictionaries(root, new MapDictionaryProvider(dictionary))
        : root;
  }

  private static String decoded(VectorSchemaRoot root) {
    int index = ((IntVector) root.getVector(0)).get(0);
    return Weft.dictionaries(root).lookup(1).getVector().getObject(index).toString();
  }

  @Test
  void dictionariesTravelWithTheirBatches() {
    JavaRDD<VectorSchemaRoot> once =
        Weft.exchange(
            tasks(2).mapToPair(task -> new Tuple2<>(0, encoded(task == 0 ? "Oslo" : "Lima", true))),
            1);
    JavaRDD<VectorSchemaRoot> twice =
        Weft.exchange(once.mapToPair(root -> new Tuple2<>(1, root)), 2);
    Broadcast<VectorSchemaRoot> broadcast = cluster.context.broadcast(encoded("Rome", true));
    SharedBatch shared = Weft.share(encoded("Bern", true));

    assertThat(twice.map(LifetimesIT::decoded).collect()).containsExactlyInAnyOrder("Oslo", "Lima");
    assertThat(
            cluster.onEachExecutor(
                () -> decoded(broadcast.value()) + decoded(shared.openColumns("city"))))
        .containsOnly("RomeBern");
    broadcast.destroy(true);
    shared.release();
  }

  @Test
  void anEncodedColumnWithoutItsDictionaryIsRefused() {
    for (ThrowingCallable send :
        List.<ThrowingCallable>of(
            () ->
                Weft.exchange(
                        tasks(1).mapToPair(task -> new Tuple2<>(0, encoded("Oslo", false))), 1)
                    .count(),
            () -> cluster.context.broadcast(encoded("Oslo", false)),
            () -> Weft.share(encoded("Oslo", false)))) {
      assertThatThrownBy(send)
          .hasMessageContainingAll("column 'city' uses dictionary 1", "Weft.withDictionaries");
    }
  }

  /** As bytes, so that only the fate of its task can release it. */
  private static byte[] shareUnlessLast(int task) throws InterruptedException {
    if (task == 4) {
      Thread.sleep(200);
      throw new IllegalStateException("planned");
    }
    return share(task, 10).toBytes();
  }

  @Test
  void aJobThatFailsLaterReleasesWhatItsTasksShared() {
    byte[] ofAnotherJob = tasks(1).map(LifetimesIT::shareUnlessLast).first();

    assertThatThrownBy(tasks(5).map(LifetimesIT::shareUnlessLast)::collect)
        .hasMessageContaining("planned");

    awaitValues(1);
    SharedBatch.fromBytes(ofAnotherJob).open().close();
    SharedBatch.fromBytes(ofAnotherJob).release();
  }

  @Test
  void aFailedMapStageKeepsItsBatchesForAsLongAsARerunCouldReadThem() {
    assertThatThrownBy(tasks(5).map(LifetimesIT::shareUnlessLast).repartition(2)::collect)
        .hasMessageContaining("planned");
    assertThat(Weft.sharedValues()).isNotEmpty();

    cluster.removeAllShuffles();

    awaitValues(0);
  }

  @Test
  void cachedHandlesSurviveATaskThatFailsFurtherOn() {
    JavaRDD<SharedBatch> cached = tasks(1).map(task -> share(5, 10)).cache();
    assertThatThrownBy(() -> cached.foreach(batch -> shareUnlessLast(4)))
        .hasMessageContaining("planned");
    collectGarbageEverywhere();

    assertThat(cached.map(batch -> SampleBatches.counts(batch.open(), 5, 10)).collect())
        .containsExactly(true);
    cached.foreach(SharedBatch::release);
  }

  @Test
  void aBatchGoesWithItsLastHandleButNeverBefore() {
    List<SharedBatch> kept = new ArrayList<>(tasks(4).map(task -> share(task, 10)).collect());
    JavaRDD<SharedBatch> cached = tasks(1).map(task -> share(4, 10)).cache();
    assertThat(cached.collect()).hasSize(1);
    JavaRDD<SharedBatch> shuffled = tasks(1).map(task -> share(5, 10)).repartition(1);
    assertThat(shuffled.count()).isOne();
    byte[] descriptor = kept.get(1).toBytes();
    kept.subList(1, 4).clear();

    await()
        .until(
            () -> {
              collectGarbageEverywhere();
              return Weft.sharedValues().size() == 4;
            });
    for (SharedBatch batch :
        List.of(kept.get(0), SharedBatch.fromBytes(descriptor), cached.first(), shuffled.first())) {
      batch.open().close();
    }
    Weft.releaseAll();
  }

  @Test
  void idleBatchesMoveToDiskAndComeBack() {
    List<SharedBatch> batches = new ArrayList<>();
    for (int run = 0; run < 5; run++) {
      batches.add(share(run, 3_000_000));
    }

    assertThat(
            tasks(1)
                .map(
                    task ->
                        IntStream.range(0, 5)
                            .allMatch(
                                run -> {
                                  try (VectorSchemaRoot view = batches.get(run).open()) {
                                    return SampleBatches.counts(view, run, 3_000_000);
                                  }
                                }))
                .first())
        .isTrue();
    assertThat(cluster.report().fallbacks().toString()).contains("idle ones move to disk");
    Weft.releaseAll();
  }

  @Test
  void valuesAreListedWithTheirOriginAndReplacedByName() {
    tasks(1).map(LifetimesIT::shareUnlessLast).count();
    SharedBatch first = Weft.share("prices", SampleBatches.counting(Weft.allocator(), 0, 1000));
    for (int run = 0; run < 5; run++) {
      Weft.share("prices", SampleBatches.counting(Weft.allocator(), run, 3_000_000));
    }
    SharedTable table = Weft.share("sales", cluster.spark.range(10));
    assertThatThrownBy(
            () ->
                Weft.share(
                    "sales", cluster.spark.range(1).selectExpr("string(raise_error('planned'))")))
        .hasMessageContaining("planned");

    List<SharedValue> values = Weft.sharedValues();

    assertThat(values.stream().map(value -> value.name().orElse("")))
        .containsExactly("", "prices", "sales");
    assertThat(values).allMatch(value -> value.origin().startsWith("LifetimesIT.java:"));
    assertThat(values.get(0).origin()).contains("in task");
    assertThat(values.get(1).executorId()).contains("driver");
    assertThat(values.get(1).sizeInBytes()).isBetween(24_000_000L, 25_000_000L);
    assertThatThrownBy(first::open).hasMessageContaining("was released");
    assertThatThrownBy(() -> tasks(1).foreach(task -> Weft.releaseAll()))
        .hasMessageContaining("only the driver");
    values.get(2).release();
    assertThatThrownBy(table::open).hasMessageContaining("was released");
    Weft.releaseAll();
  }
}
