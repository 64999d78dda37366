package io.weft.spark.shuffle;

import io.weft.fabric.heap.FirstTier;
import io.weft.fabric.heap.Tier;
import io.weft.fabric.lease.Leases;
import io.weft.fabric.rank.Fabric;
import io.weft.fabric.rank.Rank;
import io.weft.spark.net.Endpoint;
import io.weft.spark.net.IoCipher;
import io.weft.spark.net.Operation;
import io.weft.spark.report.Fallback;
import io.weft.spark.shuffle.format.BlockEncoder;
import io.weft.spark.shuffle.format.ExchangeSerializer;
import io.weft.spark.shuffle.format.FramePacker;
import io.weft.spark.shuffle.format.HostRecords;
import io.weft.spark.shuffle.format.WeftShuffleHandle;
import io.weft.spark.shuffle.read.FetchLimits;
import io.weft.spark.shuffle.read.MapOutputClient;
import io.weft.spark.shuffle.read.ReadContext;
import io.weft.spark.shuffle.read.ReadFallbacks;
import io.weft.spark.shuffle.read.ReadRequest;
import io.weft.spark.shuffle.read.WeftShuffleReader;
import io.weft.spark.shuffle.store.MapOutputId;
import io.weft.spark.shuffle.store.MapOutputServer;
import io.weft.spark.shuffle.store.MapOutputStore;
import io.weft.spark.shuffle.store.MapOutputWriter;
import io.weft.spark.shuffle.store.SparkFiles;
import io.weft.spark.shuffle.store.Spill;
import io.weft.spark.shuffle.store.WriterMemory;
import io.weft.spark.shuffle.write.WeftShuffleWriter;
import java.nio.ByteBuffer;
import java.util.Optional;
import java.util.function.Consumer;
import java.util.function.LongSupplier;
import org.apache.spark.SparkConf;
import org.apache.spark.SparkEnv;
import org.apache.spark.TaskContext;
import org.apache.spark.memory.MemoryManager;
import org.apache.spark.memory.TaskMemoryManager;
import org.apache.spark.serializer.Serializer;
import org.apache.spark.shuffle.ShuffleReadMetricsReporter;
import org.apache.spark.shuffle.ShuffleReader;
import org.apache.spark.shuffle.ShuffleWriteMetricsReporter;
import org.apache.spark.shuffle.ShuffleWriter;

/** One process's part in the shuffle: it keeps map output, serves it and reads that of others. */
public final class ShuffleService {
  /** Beyond this, a heap's index of each map would take more room than many a map's records. */
  private static final int MOST_PARTITIONS_IN_HEAP = 1 << 15;

  /** Of the frames that wait to be written to a file, so many need no asking. */
  private static final long FREE_FOR_FRAMES = 4 << 20;

  /**
   * Where map output can go.
   *
   * @param inHeap if false, it goes straight to files
   * @param inAnyHeap whether that of any executor can be in its heap
   * @param cores how many tasks share this process's memory
   * @param cacheRoom how much of its files the page cache is sure to keep
   */
  public record Room(
      FirstTier device, boolean inHeap, boolean inAnyHeap, int cores, LongSupplier cacheRoom) {}

  private final SparkEnv env;
  private final Room room;
  private final MapOutputStore store;
  private final MapOutputClient client;
  private final Consumer<Fallback> fallbacks;

  public ShuffleService(
      SparkEnv env,
      Fabric fabric,
      Room room,
      Leases leases,
      Endpoint endpoint,
      Consumer<Fallback> fallbacks) {
    FolderOwner.declare(env);
    this.env = env;
    this.room = room;
    this.fallbacks = fallbacks;
    SparkConf conf = env.conf();
    boolean hasService = conf.getBoolean("spark.shuffle.service.enabled", false);
    IoCipher cipher = IoCipher.of(env.securityManager());
    FramePacker packer = new FramePacker(conf, cipher);
    this.store =
        new MapOutputStore(fabric, leases, new SparkFiles(env, cipher), hasService, fallbacks);
    MapOutputServer server = new MapOutputServer(store, packer, endpoint::isCongested);
    endpoint.serve(Operation.LOCATE_MAP_OUTPUTS, server::locate);
    endpoint.serve(Operation.HOLD_SHUFFLE, server::hold);
    endpoint.serve(Operation.FETCH_FRAMES, server::fetch);
    endpoint.serve(
        Operation.WRITE_FILES,
        request -> {
          provideFiles(request.getInt(), request.getLong());
          return ByteBuffer.allocate(0);
        });
    this.client =
        new MapOutputClient(
            new ReadContext(
                fabric,
                FetchLimits.of(conf),
                packer,
                cipher,
                hasService,
                room.inAnyHeap(),
                new ReadFallbacks(fabric.self().rank(), fallbacks)),
            leases,
            endpoint,
            server);
  }

  public <K, V> ShuffleWriter<K, V> writer(
      WeftShuffleHandle<K, V, ?> handle,
      long mapId,
      TaskContext context,
      ShuffleWriteMetricsReporter metrics) {

    return new WeftShuffleWriter<>(
        handle, mapId, () -> newOutput(handle, mapId, context), context, metrics);
  }

  private MapOutputWriter newOutput(
      WeftShuffleHandle<?, ?, ?> handle, long mapId, TaskContext context) {
    int partitions = handle.dependency().partitioner().numPartitions();
    Serializer serializer = handle.dependency().serializer();
    // The store keeps this, and must not keep a large serializer for each map.
    Serializer ofSql = serializer instanceof ExchangeSerializer ? serializer : env.serializer();
    TaskMemoryManager manager = context.taskMemoryManager();
    MapOutputWriter output =
        new MapOutputWriter(
            store,
            serializer instanceof HostRecords ? FirstTier.NONE : room.device(),
            new MapOutputId(handle.shuffleId(), mapId, partitions),
            () -> new BlockEncoder(env.conf(), ofSql),
            new WriterMemory(
                manager,
                FREE_FOR_FRAMES,
                bytes -> !handle.isBypassedOnStock() || isIdle(bytes, manager)));
    if (!room.inHeap() || partitions > MOST_PARTITIONS_IN_HEAP) {
      output.beginInFile(room.cacheRoom().getAsLong());
    }
    return output;
  }

  /** Whether a task can have more memory with no cached block dropped and no operator spilled. */
  private boolean isIdle(long bytes, TaskMemoryManager task) {
    MemoryManager memory = env.memoryManager();
    long idle = memory.maxOnHeapStorageMemory() - memory.onHeapStorageMemoryUsed();
    long share = (idle + memory.onHeapExecutionMemoryUsed()) / room.cores();
    return bytes <= idle && task.getMemoryConsumptionForThisTask() + bytes <= share;
  }

  public <K, C> ShuffleReader<K, C> reader(
      WeftShuffleHandle<K, ?, C> handle,
      ReadRequest request,
      TaskContext context,
      ShuffleReadMetricsReporter metrics) {
    store.touch(handle.shuffleId());
    return new WeftShuffleReader<>(handle, request, client, context, metrics);
  }

  /** For a library that fetches an output's blocks itself. Harmless for an unknown output. */
  public void provideFiles(int shuffleId, long mapId) {
    if (store.writeFiles(shuffleId, mapId)) {
      fallbacks.accept(
          new Fallback(
              "some shuffle reads",
              "a library fetches the blocks of shuffle "
                  + shuffleId
                  + " itself, so they are written to files for it",
              "have it read through the shuffle manager, if it can"));
    }
  }

  /** As {@link #provideFiles}, for the output of another executor. */
  public void askForFiles(Rank owner, int shuffleId, long mapId) {
    client.askForFiles(
        owner,
        ByteBuffer.allocate(Integer.BYTES + Long.BYTES).putInt(shuffleId).putLong(mapId).flip());
  }

  MapOutputStore store() {
    return store;
  }

  /** Frees heap space for other uses; empty if there is nothing to move. */
  public Optional<Spill> spillColdest(Tier tier) {
    return store.spillColdest(tier);
  }

  /** Harmless for an unknown shuffle. Spark may write the same id again afterwards. */
  public void remove(int shuffleId) {
    client.forget(shuffleId);
    store.remove(shuffleId);
  }
}
