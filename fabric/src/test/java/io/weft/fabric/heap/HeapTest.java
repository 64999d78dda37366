package io.weft.fabric.heap;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.weft.fabric.memory.HostWindow;
import io.weft.fabric.testing.Bytes;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.IntStream;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.constraints.IntRange;
import net.jqwik.api.constraints.Size;
import org.junit.jupiter.api.Test;

class HeapTest {
  private static final long MIB = 1 << 20;

  private static final Regions.Listener NOBODY =
      new Regions.Listener() {
        @Override
        public void committed(Region region) {}

        @Override
        public void retiring(Region region) {}
      };

  private static Regions regions(long limit) {
    return new Regions(HostWindow::allocatePrivate, MemoryBudget.fixed(limit), NOBODY);
  }

  @Test
  void roomThatAnotherThreadMadeMeanwhileIsTaken() throws Exception {
    try (Regions regions = regions(12 * MIB)) {
      Heap heap = new Heap(regions);
      Block garbage = heap.allocate(8 * MIB);
      heap.addEvictor(
          Heap.Cost.COLLECTION,
          () -> {
            heap.free(garbage);
            return false;
          });
      assertThat(heap.allocateEvicting(8 * MIB).size()).isEqualTo(8 * MIB);
    }
  }

  @Property(seed = "1", tries = 60)
  void liveBlocksNeverOverlapAndFreeSpaceMergesAgain(
      @ForAll @Size(max = 200) List<@IntRange(min = 1, max = 900_000) Integer> sizes,
      @ForAll long seed)
      throws Exception {
    Random random = new Random(seed);
    try (Regions regions = regions(12 * MIB)) {
      Heap heap = new Heap(regions);
      List<Block> live = new ArrayList<>();
      for (int size : sizes) {
        try {
          Block block = heap.allocate(size);
          assertThat(block.size()).isBetween((long) size, size + 63L);
          assertThat(block.offset() % Heap.ALIGNMENT).isZero();
          assertThat(live).noneMatch(other -> overlap(block, other));
          live.add(block);
          heap.shrink(block, random.nextBoolean() ? size : 1 + random.nextInt(size));
        } catch (HeapFullException e) {
          assertThat(live).isNotEmpty();
        }
        if (random.nextInt(3) == 0) {
          heap.free(live.remove(random.nextInt(live.size())));
        }
        assertThat(heap.usedBytes()).isEqualTo(live.stream().mapToLong(Block::size).sum());
        assertThat(regions.committedBytes()).isLessThanOrEqualTo(12 * MIB);
      }
      live.forEach(heap::free);
      live.forEach(heap::free);
      heap.retireIdle(Duration.ZERO);
      assertThat(regions.committedBytes()).isZero();
    }
  }

  private static boolean overlap(Block a, Block b) {
    return a.regionId() == b.regionId()
        && a.offset() < b.offset() + b.size()
        && b.offset() < a.offset() + a.size();
  }

  @Test
  void threadsNeverSeeEachOthersBytes() {
    try (Regions regions = regions(64 * MIB)) {
      Heap heap = new Heap(regions);
      ExecutorService pool = Executors.newFixedThreadPool(8);
      IntStream.range(0, 8)
          .mapToObj(seed -> CompletableFuture.runAsync(() -> churn(heap, seed), pool))
          .toList()
          .forEach(CompletableFuture::join);
      pool.shutdown();
      assertThat(heap.usedBytes()).isZero();
    }
  }

  private static void churn(Heap heap, int seed) {
    ByteBuffer mine = ByteBuffer.wrap(Bytes.random(seed, 1000 + 777 * seed));
    ByteBuffer read = ByteBuffer.allocate(mine.capacity());
    for (int i = 0; i < 3000; i++) {
      try {
        Block block = heap.allocate(mine.capacity());
        block.put(0, mine);
        heap.retireIdle(Duration.ofHours(1));
        block.get(0, read);
        assertThat(read).isEqualTo(mine);
        heap.free(block);
      } catch (HeapFullException e) {
        throw new AssertionError(e);
      }
    }
  }

  @Test
  void freedSpaceIsRecycledUntilItHasBeenIdleLongEnough() throws Exception {
    try (Regions regions = regions(64 * MIB)) {
      Heap heap = new Heap(regions);
      Block first = heap.allocate(8 * MIB);
      heap.free(first);
      assertThat(heap.retireIdle(Duration.ofHours(1))).isFalse();
      assertThat(heap.allocate(8 * MIB).regionId()).isEqualTo(first.regionId());
      assertThat(regions.committedBytes()).isEqualTo(8 * MIB);
      assertThatThrownBy(() -> first.put(0, ByteBuffer.allocate(1)))
          .isInstanceOf(IndexOutOfBoundsException.class);
    }
  }

  @Test
  void emptySmallRegionsMakeWayForALargeBlock() throws Exception {
    try (Regions regions = regions(16 * MIB)) {
      Heap heap = new Heap(regions);
      List.of(heap.allocate(8 * MIB), heap.allocate(8 * MIB)).forEach(heap::free);
      assertThat(heap.allocate(16 * MIB).size()).isEqualTo(16 * MIB);
      assertThatThrownBy(() -> heap.allocate(1)).hasMessageContaining("limit of 16.0 MiB");
    }
  }

  @Test
  void headroomIsCheckedBeforeEachRegion() throws Exception {
    AtomicLong spare = new AtomicLong(2 * MIB);
    MemoryBudget budget =
        new MemoryBudget() {
          @Override
          public long limit() {
            return 64 * MIB;
          }

          @Override
          public long headroom() {
            return spare.getAndSet(0);
          }
        };
    try (Regions regions = new Regions(HostWindow::allocatePrivate, budget, NOBODY)) {
      Heap heap = new Heap(regions);
      heap.allocate(2 * MIB);
      assertThat(regions.committedBytes()).isEqualTo(2 * MIB);
      assertThatThrownBy(() -> heap.allocate(1))
          .isInstanceOfSatisfying(
              HeapFullException.class,
              e -> assertThat(e.limit()).isEqualTo(HeapFullException.Limit.HEADROOM));
    }
  }
}
