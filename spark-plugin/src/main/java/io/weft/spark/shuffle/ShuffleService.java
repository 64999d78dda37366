package io.weft.spark.shuffle;

import io.weft.fabric.heap.FirstTier;
import io.weft.fabric.heap.Tier;
import io.weft.fabric.lease.Leases;
import io.weft.fabric.rank.Fabric;
import io.weft.fabric.rank.Peer;
import io.weft.fabric.rank.Rank;
import io.weft.spark.conf.OutputFiles;
import io.weft.spark.net.Endpoint;
import io.weft.spark.net.IoCipher;
import io.weft.spark.net.Operation;
import io.weft.spark.report.Fallback;
import io.weft.spark.shuffle.format.FramePacker;
import io.weft.spark.shuffle.format.HostRecords;
import io.weft.spark.shuffle.format.WeftShuffleHandle;
import io.weft.spark.shuffle.read.FetchLimits;
import io.weft.spark.shuffle.read.MapOutputClient;
import io.weft.spark.shuffle.read.ReadContext;
import io.weft.spark.shuffle.read.ReadFallbacks;
import io.weft.spark.shuffle.read.ReadRequest;
import io.weft.spark.shuffle.read.WeftShuffleReader;
import io.weft.spark.shuffle.store.MapOutputCommitter;
import io.weft.spark.shuffle.store.MapOutputServer;
import io.weft.spark.shuffle.store.MapOutputStore;
import io.weft.spark.shuffle.store.MapOutputWriter;
import io.weft.spark.shuffle.store.SparkFiles;
import io.weft.spark.shuffle.store.Spill;
import io.weft.spark.shuffle.write.SizeBudget;
import io.weft.spark.shuffle.write.SizeEstimator;
import io.weft.spark.shuffle.write.WeftShuffleWriter;
import java.io.File;
import java.nio.ByteBuffer;
import java.util.Optional;
import java.util.function.Consumer;
import java.util.function.Predicate;
import java.util.function.Supplier;
import org.apache.spark.SparkConf;
import org.apache.spark.SparkEnv;
import org.apache.spark.TaskContext;
import org.apache.spark.shuffle.ShuffleReadMetricsReporter;
import org.apache.spark.shuffle.ShuffleReader;
import org.apache.spark.shuffle.ShuffleWriteMetricsReporter;
import org.apache.spark.shuffle.ShuffleWriter;

/** One process's part in the shuffle: it keeps map output, serves it and reads that of others. */
public final class ShuffleService {
  /**
   * Where map output can go.
   *
   * @param inHeap if false, it goes straight to files
   */
  public record Room(
      FirstTier device, boolean inHeap, Supplier<File> files, Predicate<Peer> isOnThisHost) {}

  private final SparkConf conf;
  private final boolean usesHeap;
  private final FramePacker packer;
  private final MapOutputStore store;
  private final MapOutputCommitter committer;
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
    this.conf = env.conf();
    this.usesHeap = room.inHeap();
    this.fallbacks = fallbacks;
    OutputFiles policy = OutputFiles.of(conf);
    this.packer = new FramePacker(conf, IoCipher.of(env.securityManager()));
    this.store =
        new MapOutputStore(fabric, room.device(), leases, packer, room.files(), policy, fallbacks);
    this.committer = new MapOutputCommitter(store, new SparkFiles(packer), policy);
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
                policy,
                usesHeap,
                conf.getBoolean("spark.shuffle.readHostLocalDisk", true)
                    ? room.isOnThisHost()
                    : owner -> false,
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

    SizeEstimator estimator = new SizeEstimator(conf, packer, handle);
    return new WeftShuffleWriter<>(
        handle, mapId, () -> newOutput(handle, estimator), committer, estimator, context, metrics);
  }

  private MapOutputWriter newOutput(WeftShuffleHandle<?, ?, ?> handle, SizeEstimator estimator) {
    int partitions = handle.dependency().partitioner().numPartitions();
    if (!usesHeap) {
      return store.newOutputOnDisk(
          handle.shuffleId(), partitions, new SizeBudget(estimator::stockLength));
    }
    return handle.dependency().serializer() instanceof HostRecords
        ? store.newOutputOnHost(handle.shuffleId(), partitions)
        : store.newOutput(handle.shuffleId(), partitions);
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
    if (committer.writeFiles(shuffleId, mapId)) {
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

  public MapOutputCommitter committer() {
    return committer;
  }

  /** Frees heap space for other uses; empty if there is nothing to move. */
  public Optional<Spill> spillColdest(Tier tier) {
    return store.spillColdest(tier);
  }

  /** Harmless for an unknown shuffle. Spark may write the same id again afterwards. */
  public void remove(int shuffleId) {
    client.forget(shuffleId);
    committer.remove(shuffleId);
  }
}
