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
import io.weft.spark.shuffle.format.Frame;
import io.weft.spark.shuffle.format.FrameIndex;
import io.weft.spark.shuffle.format.HeapLocation;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * Stores one running map task's frames, for one thread. They go to the device, if that is wanted
 * and has room, or else to the heap; if that is full and nothing colder can make way, the whole
 * output goes to a file. It never waits for space.
 */
public final class MapOutputWriter {
  private static final long MIN_SEGMENT = 2L * Frame.MAX_LENGTH;
  private static final long MAX_SEGMENT = 1 << 20;

  private final MapOutputStore store;
  private final Fabric fabric;
  private final FirstTier device;
  private final int shuffleId;
  private final int partitions;
  private final FrameIndex index;
  private final boolean needsChecksums;
  private final List<Block> blocks = new ArrayList<>();
  private @Nullable Block segment;
  private long segmentUsed;
  private @Nullable Guard guard;
  private @Nullable OutputFileWriter file;
  private boolean begunOnDisk;
  private long length;
  private long finalLength = -1;
  private final List<Spill> evicted = new ArrayList<>();

  MapOutputWriter(
      MapOutputStore store, Fabric fabric, FirstTier device, int shuffleId, int partitions) {
    this.store = store;
    this.fabric = fabric;
    this.device = device;
    this.shuffleId = shuffleId;
    this.partitions = partitions;
    this.index = new FrameIndex(partitions);
    this.needsChecksums = fabric.getsAcrossNetwork();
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
        moveToDisk(full);
      }
    }
    if (file != null) {
      file.append(partition, frame, frameLength);
    }
    length += frameLength;
  }

  /** Before the first frame. */
  void beginOnDisk(Compression compression) {
    file = store.newFile(partitions, compression);
    begunOnDisk = true;
  }

  /** Whether the output was meant for a file, and is not there for want of room. */
  public boolean isBegunOnDisk() {
    return begunOnDisk;
  }

  /** Says that exactly this many more bytes will come, so that no more are allocated. */
  public void expectOnly(long moreBytes) {
    finalLength = length + moreBytes;
  }

  /** Hands the output over to the caller, who must add it to the store or free it. */
  public StoredOutput finish() {
    if (file == null) {
      try {
        return finishInHeap();
      } catch (HeapFullException full) {
        moveToDisk(full);
      }
    }
    StoredOutput output = requireNonNull(file).finish();
    file = null;
    return output;
  }

  /** What of other shuffles was moved to disk to make room. */
  public List<Spill> evicted() {
    return evicted;
  }

  /** Frees whatever {@link #finish} has not handed over. */
  public void discard() {
    freeHeapPart();
    if (file != null) {
      file.discard();
      file = null;
    }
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
    FrameIndex.Place place = new FrameIndex.Place(block.regionId(), block.offset(), partitions);
    StoredOutput output =
        new StoredOutput.InHeap(
            fabric, new HeapLocation(requireNonNull(guard), place), List.copyOf(blocks), length);
    blocks.clear();
    guard = null;
    return output;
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
                Optional<Spill> spill = store.spillColdest(Tier.HOST, shuffleId);
                spill.ifPresent(unused -> store.reportFull(full));
                return spill.map(evicted::add).orElse(false);
              });
    }
  }

  private void moveToDisk(HeapFullException full) {
    store.reportFull(full);
    OutputFileWriter target = store.newFile(partitions, Compression.ALWAYS);
    file = target;
    Frame frame = new Frame();
    index.forEachInPartitionOrder(
        (partition, regionId, offset, frameLength) -> {
          fabric.self().window(regionId).get(offset, frame.reset(frameLength));
          target.append(partition, frame.bytes(), frameLength);
        });
    freeHeapPart();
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
