package io.weft.spark.testing;

import io.weft.fabric.heap.FirstTier;
import io.weft.fabric.heap.MemoryBudget;
import io.weft.fabric.lease.Leases;
import io.weft.fabric.rank.Fabric;
import io.weft.fabric.rank.LocalDirectory;
import io.weft.fabric.rank.Messenger;
import io.weft.fabric.rank.Peer;
import io.weft.fabric.rank.Rank;
import io.weft.fabric.testing.OpaqueTransport;
import io.weft.spark.shuffle.format.BlockEncoder;
import io.weft.spark.shuffle.store.MapOutputId;
import io.weft.spark.shuffle.store.MapOutputStore;
import io.weft.spark.shuffle.store.MapOutputWriter;
import io.weft.spark.shuffle.store.StoredOutput;
import io.weft.spark.shuffle.store.WriterMemory;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.IntToDoubleFunction;
import java.util.function.UnaryOperator;
import org.apache.spark.SparkConf;
import org.apache.spark.serializer.JavaSerializer;

/** A store of map output with a heap, a disk and a task, and no Spark. Closing checks for leaks. */
public final class LoneStore implements AutoCloseable {
  public final BareTask task;
  public final Fabric fabric;
  public final Leases leases;
  public final FakeDisk disk;
  public final MapOutputStore store;

  public LoneStore(long heapSize, long taskMemory, SparkConf conf, boolean encrypts) {
    task = new BareTask(taskMemory, /* offHeap= */ false);
    disk = new FakeDisk(conf, encrypts, task.folder);
    fabric =
        Fabric.join(
            new Rank("owner"),
            List.of(new OpaqueTransport(/* crossesNetwork= */ true)),
            MemoryBudget.fixed(heapSize),
            new LocalDirectory(),
            Fabric.Upkeep.DEFAULT);
    leases =
        new Leases(
            fabric,
            new Messenger() {
              @Override
              public void serve(Topic topic, UnaryOperator<byte[]> handler) {}

              @Override
              public CompletableFuture<byte[]> call(Peer peer, Topic topic, byte[] request) {
                throw new AssertionError("the rank is alone");
              }
            });
    store = new MapOutputStore(fabric, leases, disk, /* alwaysHasFiles= */ false, fallback -> {});
  }

  public MapOutputWriter newOutput(int shuffleId, int partitions) {
    return new MapOutputWriter(
        store,
        FirstTier.NONE,
        new MapOutputId(shuffleId, 0, partitions),
        () -> new BlockEncoder(disk.conf(), new JavaSerializer(disk.conf())),
        newMemory());
  }

  /** Returns the sizes of the blocks in its file, or else {@code lengths}. */
  public static long[] commit(MapOutputWriter output, long[] lengths) {
    return output
        .commit(
            new MapOutputWriter.Estimator() {
              @Override
              public long[] inHeap(StoredOutput inHeap) {
                return lengths;
              }

              @Override
              public long[] byRatios(IntToDoubleFunction ratios) {
                throw new AssertionError("only SQL's frames are narrowed");
              }
            })
        .sizes();
  }

  public WriterMemory newMemory() {
    return new WriterMemory(task.context.task().taskMemoryManager(), 256 << 10, bytes -> true);
  }

  @Override
  public void close() {
    fabric.close();
    task.close();
  }
}
