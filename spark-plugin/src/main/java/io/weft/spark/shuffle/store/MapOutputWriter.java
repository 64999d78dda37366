package io.weft.spark.shuffle.store;

import static java.util.Objects.requireNonNull;

import io.weft.fabric.heap.Block;
import io.weft.fabric.heap.FirstTier;
import io.weft.fabric.heap.Guard;
import io.weft.fabric.heap.Heap;
import io.weft.fabric.heap.HeapFullException;
import io.weft.fabric.heap.Tier;
import io.weft.fabric.rank.Fabric;
import io.weft.fabric.rank.Seal;
import io.weft.spark.shuffle.format.BlockEncoder;
import io.weft.spark.shuffle.format.Frame;
import io.weft.spark.shuffle.format.FrameIndex;
import io.weft.spark.shuffle.format.HeapLocation;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import java.util.function.IntToDoubleFunction;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * Stores one running map task's frames, for one thread. They go to the device, if that is wanted
 * and has room, or else to the heap; if that is full and nothing colder can make way, the whole
 * output goes to Spark's files. It never waits for space.
 */
public final class MapOutputWriter {
  private static final long MIN_SEGMENT = 2L * Frame.MAX_LENGTH;
  private static final long MAX_SEGMENT = 1 << 20;

  /**
   * A finished output.
   *
   * @param sizes like those of stock Spark's blocks
   * @param fileLengths of the blocks in Spark's data file, or none if it has not been written
   */
  @SuppressWarnings("ArrayRecordComponent") // never compared
  public record Committed(boolean isInHeap, long[] sizes, long[] fileLengths) {}

  /** Gives the sizes that stock Spark's blocks would have. */
  public interface Estimator {
    long[] inHeap(StoredOutput output);

    /** From what stock Spark would write for each byte of a partition's frames. */
    long[] byRatios(IntToDoubleFunction ratios);
  }

  private enum Order {
    ANY,
    BY_PARTITION,
    BY_PARTITION_TO_THE_END
  }

  private final MapOutputStore store;
  private final Fabric fabric;
  private final FirstTier device;
  private final MapOutputId id;
  private final Supplier<BlockEncoder> encoders;
  private final WriterMemory memory;
  private final FrameIndex index;
  private final boolean needsChecksums;
  private final List<Block> blocks = new ArrayList<>();
  private @Nullable Block segment;
  private long segmentUsed;
  private @Nullable Guard guard;
  private @Nullable FileOutputWriter file;
  private Order order = Order.ANY;
  private long length;
  private long finalLength = -1;
  private final List<Spill> evicted = new ArrayList<>();

  /** {@code memory} is for the frames that wait to be written to a file. */
  public MapOutputWriter(
      MapOutputStore store,
      FirstTier device,
      MapOutputId id,
      Supplier<BlockEncoder> encoders,
      WriterMemory memory) {
    this.store = store;
    this.fabric = store.fabric();
    this.device = device;
    this.id = id;
    this.encoders = encoders;
    this.memory = memory;
    this.index = new FrameIndex(id.partitions());
    this.needsChecksums = fabric.getsAcrossNetwork();
  }

  /**
   * Before the first frame, for an output that is not meant for the heap. {@code cacheRoom} is this
   * process's part of the page cache.
   */
  public void beginInFile(long cacheRoom) {
    FileOutputWriter target = new FileOutputWriter(store.disk(), id, encoders.get(), memory);
    target.encoder().setCacheRoom(cacheRoom - store.bytesInFiles());
    memory.whenAsked(target::spill);
    file = target;
  }

  public boolean isInFile() {
    return file != null;
  }

  /** Adds the first {@code frameLength} bytes, at most {@link Frame#MAX_LENGTH}, to a partition. */
  public void append(int partition, byte[] frame, int frameLength) {
    if (file == null) {
      try {
        Block target = segmentWithRoomFor(frameLength);
        target.put(segmentUsed, ByteBuffer.wrap(frame, 0, frameLength));
        int checksum = needsChecksums ? Seal.checksum(ByteBuffer.wrap(frame, 0, frameLength)) : 0;
        index.add(
            partition, target.regionId(), target.offset() + segmentUsed, frameLength, checksum);
        segmentUsed += frameLength;
      } catch (HeapFullException full) {
        moveToFile(full);
      }
    }
    if (file != null) {
      file.append(partition, frame, frameLength);
    }
    length += frameLength;
  }

  /** The frames that {@code appends} adds come by rising partition, and none waits in memory. */
  public void spill(Runnable appends) {
    if (order == Order.ANY) {
      begin(Order.BY_PARTITION);
      appends.run();
      order = Order.ANY;
      if (file != null) {
        file.endPass();
      }
    } else {
      appends.run();
    }
  }

  /** Says that all further frames come by rising partition. */
  public void expectPartitionOrder() {
    if (order == Order.ANY) {
      begin(Order.BY_PARTITION_TO_THE_END);
    }
  }

  private void begin(Order next) {
    order = next;
    if (file != null && order != Order.ANY) {
      file.beginPass(order == Order.BY_PARTITION_TO_THE_END);
    }
  }

  /** Says that exactly this many more bytes will come, so that no more are allocated. */
  public void expectOnly(long moreBytes) {
    finalLength = length + moreBytes;
  }

  /** Makes the output readable. */
  public Committed commit(Estimator estimator) {
    expectPartitionOrder();
    if (file == null) {
      try {
        StoredOutput output = finishInHeap();
        long[] sizes = estimator.inHeap(output);
        long[] fileLengths = store.add(id, output, encoders);
        blocks.clear();
        guard = null;
        return new Committed(true, sizes, fileLengths);
      } catch (HeapFullException full) {
        moveToFile(full);
      }
    }
    long[] lengths = requireNonNull(file).commit();
    store.addFiles(id, Arrays.stream(lengths).sum());
    return new Committed(
        false, file.encoder().stockRatios().map(estimator::byRatios).orElse(lengths), lengths);
  }

  /** What of other shuffles was moved to disk to make room. */
  public List<Spill> evicted() {
    return evicted;
  }

  /** What went to disk twice, for want of the task's memory. */
  public long spilledBytes() {
    return file == null ? 0 : file.spilledBytes();
  }

  /** Frees whatever {@link #commit} has not handed over. */
  public void discard() {
    freeHeapPart();
    if (file != null) {
      file.discard();
    }
    memory.whenAsked(() -> {});
    memory.releaseAll();
  }

  private Block segmentWithRoomFor(int frameLength) throws HeapFullException {
    if (segment == null || segment.size() - segmentUsed < frameLength) {
      // Growing with the output keeps the unused end of the last segment small.
      long wanted = finalLength >= 0 ? finalLength - length : Math.max(MIN_SEGMENT, length / 8);
      segment = allocate(Math.max(frameLength, Math.min(wanted, MAX_SEGMENT)), device);
      segmentUsed = 0;
    }
    return segment;
  }

  private StoredOutput finishInHeap() throws HeapFullException {
    if (segment != null) {
      segment.shrink(segmentUsed);
    }
    byte[] encoded = index.encode();
    Block block = allocate(encoded.length, FirstTier.NONE);
    block.put(0, ByteBuffer.wrap(encoded));
    FrameIndex.Place place =
        new FrameIndex.Place(block.regionId(), block.offset(), id.partitions());
    return new StoredOutput(
        fabric, new HeapLocation(requireNonNull(guard), place), List.copyOf(blocks), length);
  }

  private Block allocate(long size, FirstTier first) throws HeapFullException {
    // The guard comes first, or the data could take the last of the budget.
    if (guard == null) {
      guard = makingRoom(0, fabric.guards()::issue);
    }
    Optional<Block> preferred = first.allocate(size);
    Block block =
        preferred.isPresent()
            ? preferred.get()
            : makingRoom(size, () -> fabric.heap().allocate(size));
    blocks.add(block);
    return block;
  }

  private <T> T makingRoom(long size, Heap.Attempt<T> attempt) throws HeapFullException {
    try {
      return attempt.run();
    } catch (HeapFullException full) {
      return fabric
          .heap()
          .makingRoom(
              size,
              attempt,
              () -> {
                Optional<Spill> spill = store.spillColdest(Tier.HOST, id.shuffleId());
                spill.ifPresent(unused -> store.reportFull(full));
                return spill.map(evicted::add).orElse(false);
              });
    }
  }

  private void moveToFile(HeapFullException full) {
    store.reportFull(full);
    beginInFile(/* cacheRoom= */ 0);
    FrameJoiner joiner = new FrameJoiner(requireNonNull(file));
    Frame frame = new Frame();
    index.forEachInPartitionOrder(
        (partition, regionId, offset, frameLength) -> {
          fabric.self().window(regionId).get(offset, frame.reset(frameLength));
          joiner.add(partition, frame);
        });
    joiner.flush();
    freeHeapPart();
    begin(order);
  }

  private void freeHeapPart() {
    if (guard != null) {
      fabric.guards().revoke(guard);
      guard = null;
    }
    blocks.forEach(Block::free);
    blocks.clear();
  }
}
