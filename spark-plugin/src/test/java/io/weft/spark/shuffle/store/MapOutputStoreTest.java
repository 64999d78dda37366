package io.weft.spark.shuffle.store;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.weft.fabric.FabricException;
import io.weft.fabric.heap.FirstTier;
import io.weft.fabric.heap.MemoryBudget;
import io.weft.fabric.heap.Tier;
import io.weft.fabric.lease.Lease;
import io.weft.fabric.lease.Leases;
import io.weft.fabric.lease.ObjectId;
import io.weft.fabric.lease.ObjectReleasedException;
import io.weft.fabric.rank.Fabric;
import io.weft.fabric.rank.LocalDirectory;
import io.weft.fabric.rank.Messenger;
import io.weft.fabric.rank.Peer;
import io.weft.fabric.rank.Rank;
import io.weft.fabric.testing.Bytes;
import io.weft.fabric.testing.Damage;
import io.weft.fabric.testing.OpaqueTransport;
import io.weft.spark.conf.OutputFiles;
import io.weft.spark.net.IoCipher;
import io.weft.spark.shuffle.format.BlockRange;
import io.weft.spark.shuffle.format.FetchReply;
import io.weft.spark.shuffle.format.FetchRequest;
import io.weft.spark.shuffle.format.Frame;
import io.weft.spark.shuffle.format.FrameGatherer;
import io.weft.spark.shuffle.format.FramePacker;
import io.weft.spark.shuffle.format.HeapLocation;
import io.weft.spark.shuffle.format.OutputMovedException;
import java.io.ByteArrayOutputStream;
import java.io.File;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Random;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.function.Supplier;
import java.util.function.UnaryOperator;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.constraints.IntRange;
import net.jqwik.api.constraints.Size;
import net.jqwik.api.lifecycle.AfterTry;
import org.apache.spark.SparkConf;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

class MapOutputStoreTest {
  private static final int SHUFFLE = 1;

  private final List<File> files = new CopyOnWriteArrayList<>();
  private final FramePacker packer = new FramePacker(new SparkConf(), IoCipher.NONE);
  private Fabric fabric;
  private Leases leases;
  private MapOutputStore store;

  private void start(long heapSize) {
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
    store =
        new MapOutputStore(
            fabric,
            FirstTier.NONE,
            leases,
            packer,
            this::newFile,
            OutputFiles.NEVER,
            fallback -> {});
  }

  private File newFile() {
    File file = new File("target", "spill-" + UUID.randomUUID());
    files.add(file);
    return file;
  }

  @AfterEach
  @AfterTry
  void stop() {
    fabric.close();
    files.forEach(File::delete);
    files.clear();
  }

  @Test
  void heldOutputIsNeitherSpilledNorFreedUntilTheLastLeaseEnds() {
    start(8 << 20);
    MapOutputWriter builder = store.newOutput(SHUFFLE, 1);
    builder.append(0, new byte[1000], 1000);
    store.add(SHUFFLE, 0, builder.finish());
    HeapLocation location = (HeapLocation) store.locations(SHUFFLE).get(0L);
    ObjectId id = store.holdId(SHUFFLE).orElseThrow();
    Lease first = leases.take(id);
    Lease second = leases.take(id);
    assertThat(store.spillColdest(Tier.HOST)).isEmpty();

    store.remove(SHUFFLE);
    assertThat(fabric.self().isIntact(location.guard())).isFalse();
    assertThatThrownBy(() -> leases.take(id)).isInstanceOf(ObjectReleasedException.class);
    first.close();
    assertThat(fabric.heap().usedBytes()).isGreaterThan(1000);
    second.close();
    assertThat(fabric.heap().usedBytes()).isZero();
  }

  /** Stores random frames in random partitions, and returns each partition's bytes. */
  private List<ByteArrayOutputStream> write(
      int shuffleId, long seed, int partitions, List<Integer> frameLengths) {
    Random random = new Random(seed);
    List<ByteArrayOutputStream> expected =
        Stream.generate(ByteArrayOutputStream::new).limit(partitions).toList();
    MapOutputWriter builder = store.newOutput(shuffleId, partitions);
    for (int length : frameLengths) {
      int partition = random.nextInt(partitions);
      byte[] frame = Bytes.random(random.nextLong(), length);
      builder.append(partition, frame, length);
      expected.get(partition).writeBytes(frame);
    }
    store.add(shuffleId, 0, builder.finish());
    builder.discard();
    return expected;
  }

  private byte[] fetch(int shuffleId, int start, int end) {
    MapOutputServer server = new MapOutputServer(store, packer, () -> start % 2 == 1);
    ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    Frame frame = new Frame();
    FetchReply reply = null;
    while (reply == null || reply.rangesCompleted() == 0) {
      BlockRange range =
          new BlockRange(0, start, end, reply == null ? 0 : reply.framesOfNextRange());
      reply =
          new FetchReply(
              server.fetch(new FetchRequest(shuffleId, List.of(range)).encode()), 1, packer);
      while (reply.next(frame)) {
        bytes.write(frame.bytes(), 0, frame.length());
      }
    }
    return bytes.toByteArray();
  }

  @Property(seed = "4", tries = 80)
  void anyRangeReadsTheSameFromTheHeapOrAFileAndRemovalFreesBoth(
      @ForAll long seed,
      @ForAll @IntRange(min = 1, max = 40) int partitions,
      @ForAll @Size(max = 600)
          List<@IntRange(min = 1, max = Frame.MAX_LENGTH) Integer> frameLengths,
      @ForAll boolean roomy) {
    start(roomy ? 64 << 20 : 300 << 10);
    List<ByteArrayOutputStream> blocks = write(SHUFFLE, seed, partitions, frameLengths);
    int start = new Random(seed).nextInt(partitions);
    int end = new Random(~seed).nextInt(start, partitions) + 1;
    ByteArrayOutputStream expected = new ByteArrayOutputStream();
    blocks.subList(start, end).forEach(block -> expected.writeBytes(block.toByteArray()));

    assertThat(Arrays.mismatch(fetch(SHUFFLE, start, end), expected.toByteArray())).isEqualTo(-1);
    store.spillColdest(Tier.HOST);
    assertThat(store.get(SHUFFLE, 0)).isInstanceOf(StoredOutput.OnDisk.class);
    assertThat(fabric.heap().usedBytes()).isZero();
    assertThat(Arrays.mismatch(fetch(SHUFFLE, start, end), expected.toByteArray())).isEqualTo(-1);

    store.remove(SHUFFLE);
    assertThat(files).noneMatch(File::exists);
    assertThatThrownBy(() -> fetch(SHUFFLE, start, end)).hasMessageContaining("has no output");
  }

  @Test
  void theColdestShuffleSpillsFirstAndTheRunningTaskLast() {
    start(4 << 20);
    List<Integer> mebibyte = Collections.nCopies(16, Frame.MAX_LENGTH);
    for (int shuffleId = 1; shuffleId <= 3; shuffleId++) {
      write(shuffleId, shuffleId, 4, mebibyte);
    }
    store.touch(1);
    write(4, 4, 4, mebibyte);
    assertThat(Stream.of(1, 2, 3, 4).filter(id -> store.get(id, 0) instanceof StoredOutput.OnDisk))
        .containsExactly(2);

    write(5, 5, 4, Collections.nCopies(80, Frame.MAX_LENGTH));
    assertThat(store.get(5, 0)).isInstanceOf(StoredOutput.OnDisk.class);
    assertThat(fabric.heap().usedBytes()).isZero();
  }

  @Test
  void readersRacingWithASpillAndRecyclingAllSeeTheSameBytes() throws Exception {
    start(3 << 20);
    List<Integer> lengths = Collections.nCopies(250, 8000);
    ExecutorService pool = Executors.newFixedThreadPool(8);
    for (int shuffleId = 1; shuffleId < 30; shuffleId += 2) {
      int id = shuffleId;
      byte[] expected = write(id, id, 1, lengths).get(0).toByteArray();
      List<Future<byte[]>> reads =
          Stream.generate(() -> pool.submit(() -> fetch(id, 0, 1))).limit(16).toList();
      write(id + 1, -id, 1, lengths);
      for (Future<byte[]> read : reads) {
        assertThat(Arrays.mismatch(read.get(), expected)).isEqualTo(-1);
      }
      assertThat(store.get(id, 0)).isInstanceOf(StoredOutput.OnDisk.class);
      store.remove(id);
      store.remove(id + 1);
    }
    pool.shutdown();
  }

  @Test
  void aFlippedBitAnywhereInASpillFileNeverChangesTheBytes() throws IOException {
    start(1 << 20);
    byte[] expected = write(SHUFFLE, 1, 1, List.of(30, 1, 100)).get(0).toByteArray();
    store.spillColdest(Tier.HOST);
    Path file = files.get(0).toPath();
    byte[] intact = Files.readAllBytes(file);
    int noticed = 0;
    for (int bit = 0; bit < 8 * intact.length; bit++) {
      byte[] damaged = intact.clone();
      damaged[bit / 8] ^= 1 << bit % 8;
      Files.write(file, damaged);
      try {
        assertThat(fetch(SHUFFLE, 0, 1)).as("bit %d", bit).isEqualTo(expected);
      } catch (FabricException e) {
        noticed++;
      }
    }
    assertThat(noticed).isGreaterThan(8 * expected.length);
  }

  @Test
  void aReaderThatGetsFramesAcrossANetworkNoticesAnyFlippedBit() {
    start(1 << 20);
    byte[] expected = write(SHUFFLE, 1, 1, List.of(30, 1, 100)).get(0).toByteArray();
    StoredOutput.InHeap output = (StoredOutput.InHeap) store.get(SHUFFLE, 0);
    var sources = List.of(new FrameGatherer.Source(BlockRange.of(0, 0), output.location()));
    Supplier<byte[]> gather =
        () -> new FrameGatherer(fabric.self(), sources, Runnable::run).next().join().get(0).bytes();
    assertThat(gather.get()).isEqualTo(expected);
    for (int bit = 0; bit < 8 * expected.length; bit++) {
      output.blocks().get(0).put(0, ByteBuffer.wrap(Damage.flipBit(expected, bit)));
      assertThatThrownBy(gather::get).hasCauseInstanceOf(OutputMovedException.class);
    }
  }

  @Test
  void aDiscardedOutputLeavesNothing() {
    start(1 << 20);
    for (int frames : new int[] {2, 40}) {
      MapOutputWriter builder = store.newOutput(SHUFFLE, 1);
      IntStream.range(0, frames)
          .forEach(i -> builder.append(0, new byte[Frame.MAX_LENGTH], Frame.MAX_LENGTH));
      builder.discard();
      assertThat(fabric.heap().usedBytes()).isZero();
    }
    assertThat(files).hasSize(1).noneMatch(File::exists);
  }

  @Test
  void aFrameThatLiesUncompressedInAFileIsCompressedForTheNetwork() {
    start(1 << 20);
    MapOutputWriter builder = store.newOutputOnDisk(SHUFFLE, 1, (frame, length, written) -> false);
    builder.append(0, new byte[50_000], 50_000);
    store.add(SHUFFLE, 0, builder.finish());

    assertThat(files.get(0).length()).isGreaterThan(50_000);
    ByteBuffer request = new FetchRequest(SHUFFLE, List.of(BlockRange.of(0, 0))).encode();
    assertThat(new MapOutputServer(store, packer, () -> false).fetch(request).remaining())
        .isLessThan(1000);
    assertThat(fetch(SHUFFLE, 0, 1)).isEqualTo(new byte[50_000]);
  }
}
