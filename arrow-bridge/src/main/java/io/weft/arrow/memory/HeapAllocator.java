package io.weft.arrow.memory;

import io.weft.fabric.FabricException;
import io.weft.fabric.heap.Block;
import io.weft.fabric.heap.Heap;
import io.weft.fabric.heap.HeapFullException;
import io.weft.fabric.memory.HostWindow;
import io.weft.fabric.memory.Leftovers;
import java.util.OptionalLong;
import java.util.function.Supplier;
import org.apache.arrow.memory.AllocationManager;
import org.apache.arrow.memory.ArrowBuf;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.memory.OutOfMemoryException;
import org.apache.arrow.memory.ReferenceManager;
import org.apache.arrow.memory.RootAllocator;
import org.apache.arrow.memory.rounding.RoundingPolicy;
import org.jspecify.annotations.Nullable;

/** Arrow's own allocator, with its memory taken from a rank's heap. */
public final class HeapAllocator {
  private static final ArrowBuf EMPTY = new ArrowBuf(ReferenceManager.NO_OP, null, 0, 0);

  private record Request(BufferAllocator allocator, long size, Scope scope) {}

  private final Heap heap;
  private final Supplier<Scope> scopes;
  private final BufferAllocator root;
  private final BufferAllocator scratch;

  public HeapAllocator(Heap heap, Supplier<Scope> scopes) {
    this.heap = heap;
    this.scopes = scopes;
    this.root = newRoot(new Factory());
    this.scratch = root.newChildAllocator("weft-scratch", 0, Long.MAX_VALUE);
  }

  /** For jobs. All of a process's tasks share it, so closing it does nothing. */
  public BufferAllocator root() {
    return root;
  }

  /** For a batch at a time that must be had: it takes ordinary memory when the heap is full. */
  public BufferAllocator scratch() {
    return scratch;
  }

  /** False for memory of an earlier application's heap, which a job may still hold. */
  public boolean owns(HeapAllocation allocation) {
    return allocation.root().equals(root);
  }

  /** A block for data that cannot spill. The caller frees it. */
  public Block allocateBlock(long size) {
    try {
      return heap.allocateEvicting(size);
    } catch (HeapFullException full) {
      throw new OutOfMemoryException(full.explain(size));
    }
  }

  private HeapAllocation inBlock(Request request, Block block) {
    OptionalLong address = block.pin();
    if (address.isEmpty()) {
      heap.free(block);
      return outsideHeap(request);
    }

    return tracked(
        request,
        address.getAsLong(),
        block,
        () -> {
          heap.free(block);
          block.unpin();
        });
  }

  static HostWindow privateMemory(long size) {
    try {
      return HostWindow.allocatePrivate(size);
    } catch (FabricException e) {
      throw new OutOfMemoryException(e.getMessage(), e);
    }
  }

  private HeapAllocation outsideHeap(Request request) {
    HostWindow memory = privateMemory(request.size());
    long address = memory.pin();
    memory.close();
    return tracked(request, address, null, memory::unpin);
  }

  /**
   * A job may keep buffers beyond a task, even a failed one, so they are never taken away. But from
   * then on the garbage collector may free them, in case nobody closes them.
   */
  private HeapAllocation tracked(
      Request request, long address, @Nullable Block block, Runnable free) {
    Scope scope = request.scope();
    HeapAllocation allocation =
        new HeapAllocation(
            request.allocator(), request.size(), address, block, free, scope::forget);
    scope.onEnd(
        allocation,
        () -> {
          allocation.releaseWhenCollected();
          Leftovers.add(allocation, request.size());
        });
    return allocation;
  }

  private static BufferAllocator newRoot(AllocationManager.Factory factory) {
    RoundingPolicy toCacheLines =
        size -> Math.max(size, (size + Heap.ALIGNMENT - 1) & -Heap.ALIGNMENT);
    return new Root(factory, toCacheLines);
  }

  /** Whether its buffers are {@link HeapAllocation}s. */
  public static boolean supplies(BufferAllocator allocator) {
    return allocator.getRoot() instanceof Root;
  }

  private static final class Root extends RootAllocator {
    Root(AllocationManager.Factory factory, RoundingPolicy rounding) {
      super(configBuilder().allocationManagerFactory(factory).roundingPolicy(rounding).build());
    }

    @Override
    public void close() {}
  }

  private final class Factory implements AllocationManager.Factory {
    @Override
    public AllocationManager create(BufferAllocator allocator, long size) {
      if (size > Long.MAX_VALUE / 2) {
        throw new OutOfMemoryException("no heap can hold " + size + " bytes");
      }
      // First, as it throws in a thread whose task has ended.
      Request request = new Request(allocator, size, scopes.get());
      long atLeastOne = Math.max(1, size);
      if (!allocator.equals(scratch)) {
        return inBlock(request, allocateBlock(atLeastOne));
      }
      try {
        return inBlock(
            request,
            heap.makingRoom(
                atLeastOne, () -> heap.allocate(atLeastOne), /* shuffles= */ () -> false));
      } catch (HeapFullException full) {
        return outsideHeap(request);
      }
    }

    @Override
    public ArrowBuf empty() {
      return EMPTY;
    }
  }
}
