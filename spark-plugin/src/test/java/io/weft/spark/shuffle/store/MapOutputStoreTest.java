package io.weft.spark.shuffle.store;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.weft.fabric.heap.Tier;
import io.weft.fabric.lease.Lease;
import io.weft.fabric.lease.Leases;
import io.weft.fabric.lease.ObjectId;
import io.weft.fabric.lease.ObjectReleasedException;
import io.weft.fabric.rank.Fabric;
import io.weft.fabric.testing.Bytes;
import io.weft.fabric.testing.Damage;
import io.weft.spark.net.IoCipher;
import io.weft.spark.shuffle.format.BlockRange;
import io.weft.spark.shuffle.format.FetchReply;
import io.weft.spark.shuffle.format.FetchRequest;
import io.weft.spark.shuffle.format.Frame;
import io.weft.spark.shuffle.format.FrameGatherer;
import io.weft.spark.shuffle.format.FramePacker;
import io.weft.spark.shuffle.format.HeapLocation;
import io.weft.spark.shuffle.format.OutputMovedException;
import io.weft.spark.testing.LoneStore;
import java.io.ByteArrayOutputStream;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Random;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.function.Supplier;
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

  private final FramePacker packer = new FramePacker(new SparkConf(), IoCipher.NONE);
  private LoneStore lone;
  private Fabric fabric;
  private Leases leases;
  private MapOutputStore store;

  private void start(long heapSize) {
    lone = new LoneStore(heapSize, 8 << 20, new SparkConf(), /* encrypts= */ false);
    fabric = lone.fabric;
    leases = lone.leases;
    store = lone.store;
  }

  @AfterEach
  @AfterTry
  void stop() {
    lone.close();
  }

  private boolean isInFilesOnly(int shuffleId) {
    return store.locations(shuffleId).get(0L).isEmpty();
  }

  @Test
  void heldOutputIsNeitherSpilledNorFreedUntilTheLastLeaseEnds() {
    start(8 << 20);
    MapOutputWriter builder = lone.newOutput(SHUFFLE, 1);
    builder.append(0, new byte[1000], 1000);
    LoneStore.commit(builder, new long[0]);
    HeapLocation location = store.locations(SHUFFLE).get(0L).orElseThrow();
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
    MapOutputWriter builder = lone.newOutput(shuffleId, partitions);
    for (int length : frameLengths) {
      int partition = random.nextInt(partitions);
      byte[] frame = Bytes.random(random.nextLong(), length);
      builder.append(partition, frame, length);
      expected.get(partition).writeBytes(frame);
    }
    LoneStore.commit(builder, new long[0]);
    builder.discard();
    return expected;
  }

  /** From the owner for as long as the output is in its heap, and then from the file. */
  private byte[] fetch(int shuffleId, int start, int end) {
    ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    try {
      fetchFromHeap(shuffleId, start, end, bytes);
    } catch (OutputMovedException e) {
      ByteArrayOutputStream all = new ByteArrayOutputStream();
      IntStream.range(start, end).forEach(each -> all.writeBytes(lone.disk.read(shuffleId, each)));
      bytes.write(all.toByteArray(), bytes.size(), all.size() - bytes.size());
    }
    return bytes.toByteArray();
  }

  private void fetchFromHeap(int shuffleId, int start, int end, ByteArrayOutputStream bytes) {
    MapOutputServer server = new MapOutputServer(store, packer, () -> start % 2 == 1);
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
    assertThat(isInFilesOnly(SHUFFLE)).isTrue();
    assertThat(fabric.heap().usedBytes()).isZero();
    assertThat(Arrays.mismatch(fetch(SHUFFLE, start, end), expected.toByteArray())).isEqualTo(-1);

    store.remove(SHUFFLE);
    assertThat(lone.disk.blocksByShuffle).isEmpty();
    assertThat(store.locations(SHUFFLE)).isEmpty();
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
    assertThat(Stream.of(1, 2, 3, 4).filter(this::isInFilesOnly)).containsExactly(2);

    write(5, 5, 4, Collections.nCopies(80, Frame.MAX_LENGTH));
    assertThat(isInFilesOnly(5)).isTrue();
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
      assertThat(isInFilesOnly(id)).isTrue();
      store.remove(id);
      store.remove(id + 1);
    }
    pool.shutdown();
  }

  @Test
  void aReaderThatGetsFramesAcrossANetworkNoticesAnyFlippedBit() {
    start(1 << 20);
    byte[] expected = write(SHUFFLE, 1, 1, List.of(30, 1, 100)).get(0).toByteArray();
    StoredOutput output = store.inHeap(SHUFFLE, 0).orElseThrow();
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
    for (int frames : new int[] {2, 200}) {
      MapOutputWriter builder = lone.newOutput(SHUFFLE, 1);
      IntStream.range(0, frames)
          .forEach(i -> builder.append(0, Bytes.random(i, Frame.MAX_LENGTH), Frame.MAX_LENGTH));
      assertThat(lone.task.folder.list()).hasSize(frames / 200);
      builder.expectPartitionOrder();
      builder.discard();
      assertThat(fabric.heap().usedBytes()).isZero();
    }
    assertThat(lone.disk.blocksByShuffle).isEmpty();
  }
}
