package io.weft.arrow.share;

import static java.util.Objects.requireNonNull;

import io.weft.arrow.memory.ExactBuffers;
import io.weft.arrow.memory.HeapAllocation;
import io.weft.fabric.heap.Block;
import io.weft.fabric.heap.Heap;
import io.weft.fabric.lease.Extent;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashSet;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.function.Function;
import java.util.function.LongFunction;
import org.apache.arrow.memory.ArrowBuf;
import org.apache.arrow.memory.ReferenceManager;

/**
 * Where a batch's buffers lie once it is shared.
 *
 * @param free gives all that memory back; to be run once
 */
record Placement(List<Extent> extents, Runnable free) {

  /**
   * Leaves the buffers of {@code adopted} allocations where they are, and copies the others into
   * one block.
   */
  static Placement of(
      List<ArrowBuf> buffers, Set<HeapAllocation> adopted, Heap heap, LongFunction<Block> blocks) {
    Function<ArrowBuf, Optional<HeapAllocation>> home =
        buffer -> HeapAllocation.under(buffer).filter(adopted::contains);
    long copiedBytes =
        buffers.stream()
            .filter(buffer -> home.apply(buffer).isEmpty())
            .mapToLong(buffer -> Heap.align(buffer.readableBytes()))
            .sum();
    List<Runnable> frees = new ArrayList<>();
    Runnable free = () -> frees.forEach(Runnable::run);
    try {
      Block block = copiedBytes == 0 ? null : blocks.apply(copiedBytes);
      if (block != null) {
        frees.add(() -> heap.free(block));
      }
      adopted.forEach(allocation -> frees.add(allocation.keep()));
      List<Extent> extents = new ArrayList<>();
      long position = 0;
      for (ArrowBuf buffer : buffers) {
        Optional<HeapAllocation> allocation = home.apply(buffer);
        if (buffer.readableBytes() == 0) {
          extents.add(Extent.EMPTY);
        } else if (allocation.isPresent()) {
          extents.add(allocation.get().extentOf(buffer));
        } else {
          extents.add(copy(buffer, requireNonNull(block), position));
          position += Heap.align(buffer.readableBytes());
        }
      }
      return new Placement(extents, free);
    } catch (RuntimeException | Error e) {
      free.run();
      throw e;
    }
  }

  /**
   * The heap allocations that only the root and its unloaded batch refer to. Through any other
   * reference, such as a slice, the job could go on changing a shared batch.
   */
  static Set<HeapAllocation> exclusiveTo(List<ArrowBuf> unloaded) {
    IdentityHashMap<ReferenceManager, Integer> references = new IdentityHashMap<>();
    Set<ArrowBuf> seen = Collections.newSetFromMap(new IdentityHashMap<>());
    for (ArrowBuf buffer : unloaded) {
      // A vector holds one reference, and the unloaded batch one for each time that it occurs.
      references.merge(buffer.getReferenceManager(), seen.add(buffer) ? 2 : 1, Integer::sum);
    }
    Set<HeapAllocation> exclusive = new HashSet<>();
    for (ArrowBuf buffer : seen) {
      if (buffer.readableBytes() > 0
          && references.getOrDefault(buffer.getReferenceManager(), 0) == buffer.refCnt()) {
        HeapAllocation.under(buffer).filter(HeapAllocation::hasOneLedger).ifPresent(exclusive::add);
      }
    }
    return exclusive;
  }

  private static Extent copy(ArrowBuf buffer, Block block, long position) {
    long length = buffer.readableBytes();
    ExactBuffers.inPieces(
        buffer, buffer.readerIndex(), length, (done, piece) -> block.put(position + done, piece));
    return Extent.in(block, position, length);
  }
}
