package io.weft.arrow.memory;

import static java.util.Objects.requireNonNull;

import io.weft.fabric.heap.Block;
import io.weft.fabric.lease.Extent;
import io.weft.fabric.memory.Garbage;
import io.weft.fabric.memory.UseCount;
import java.lang.reflect.Field;
import java.util.Optional;
import java.util.function.Consumer;
import org.apache.arrow.memory.AllocationManager;
import org.apache.arrow.memory.ArrowBuf;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.memory.BufferLedger;
import org.apache.arrow.memory.LowCostIdentityHashMap;
import org.jspecify.annotations.Nullable;

/** The memory behind Arrow buffers from a {@link HeapAllocator}. */
public final class HeapAllocation extends AllocationManager {
  /** Arrow's ledgers of this memory, one for each allocator that has buffers on it. */
  private static final @Nullable Field LEDGERS = findLedgers();

  private final BufferAllocator root;
  private final long size;
  private final long address;
  private final @Nullable Block block;
  private final UseCount uses;
  private final Consumer<HeapAllocation> released;

  /** {@code free} runs once, when neither Arrow nor a {@link #keep} needs the memory any more. */
  HeapAllocation(
      BufferAllocator allocator,
      long size,
      long address,
      @Nullable Block block,
      Runnable free,
      Consumer<HeapAllocation> released) {
    super(allocator);
    this.root = allocator.getRoot();
    this.size = size;
    this.address = address;
    this.block = block;
    this.uses = new UseCount(free);
    this.released = released;
  }

  /** The allocation under {@code buffer}, if it lies in the heap. */
  public static Optional<HeapAllocation> under(ArrowBuf buffer) {
    return buffer.getReferenceManager() instanceof BufferLedger ledger
            && ledger.getAllocationManager() instanceof HeapAllocation allocation
            && allocation.block != null
        ? Optional.of(allocation)
        : Optional.empty();
  }

  /** Whether all buffers on this memory belong to one allocator, and so to one reference count. */
  public boolean hasOneLedger() {
    try {
      return LEDGERS != null
          && LEDGERS.get(this) instanceof LowCostIdentityHashMap<?, ?> ledgers
          && ledgers.size() == 1;
    } catch (IllegalAccessException e) {
      throw new LinkageError("the field was made accessible", e);
    }
  }

  /** Where a buffer's readable bytes lie in the heap. */
  public Extent extentOf(ArrowBuf buffer) {
    long position = buffer.memoryAddress() + buffer.readerIndex() - address;
    return Extent.in(requireNonNull(block), position, buffer.readableBytes());
  }

  /** Keeps the memory after Arrow has let go of it, until the result is run, which must be once. */
  public Runnable keep() {
    uses.enter();
    return uses::exit;
  }

  /** Lets go of the memory once no buffer on it can be reached, in case nobody closes them. */
  void releaseWhenCollected() {
    Garbage.whenCollected(this, uses::close);
  }

  BufferAllocator root() {
    return root;
  }

  @Override
  public long getSize() {
    return size;
  }

  @Override
  protected long memoryAddress() {
    return address;
  }

  @Override
  protected void release0() {
    released.accept(this);
    uses.close();
  }

  private static @Nullable Field findLedgers() {
    try {
      Field field = AllocationManager.class.getDeclaredField("map");
      field.setAccessible(true);
      return field;
    } catch (NoSuchFieldException e) {
      // Sharing then copies, which is only slower.
      return null;
    }
  }
}
