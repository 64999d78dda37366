package io.weft.fabric.heap;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.weft.fabric.testing.LocalRanks;
import io.weft.fabric.transport.shm.ShmTransport;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

class EvictionOrderTest {
  private static final long SIZE = 1 << 20;

  private final LocalRanks ranks = new LocalRanks();
  private final Heap heap =
      ranks.join("rank", 5 * SIZE, ShmTransport.PeerAccess.MAP).fabric().heap();
  private final List<Object> evicted = new ArrayList<>();

  /** The dearest first, as a late part of the plugin would register a cheap one. */
  @BeforeEach
  void fill() throws HeapFullException {
    for (Heap.Cost cost :
        List.of(
            Heap.Cost.COLLECTION,
            Heap.Cost.VALUE_SPILL,
            Heap.Cost.SHUFFLE_SPILL,
            Heap.Cost.COPY,
            Heap.Cost.GARBAGE)) {
      Block block = heap.allocate(SIZE);
      heap.addEvictor(
          cost,
          () -> {
            block.free();
            return !evicted.contains(cost) && evicted.add(cost);
          });
    }
  }

  @AfterEach
  void stop() {
    ranks.close();
  }

  @Test
  void theCheapestGoesFirstAndNoMoreThanIsNeeded() throws HeapFullException {
    heap.allocateEvicting(SIZE);
    assertThat(evicted).containsExactly(Heap.Cost.GARBAGE);

    heap.giveBack(5 * SIZE);
    assertThat(evicted).containsExactly((Object[]) Heap.Cost.values());
  }

  @Test
  void dataThatCanSpillChoosesItsOwnShufflesAndAsksForNoCollection() {
    Heap.Evictor shuffles = () -> !evicted.contains("own") && evicted.add("own");

    assertThatThrownBy(() -> heap.makingRoom(4 * SIZE, () -> heap.allocate(4 * SIZE), shuffles))
        .isInstanceOf(HeapFullException.class);

    assertThat(evicted)
        .containsExactly(Heap.Cost.GARBAGE, Heap.Cost.COPY, "own", Heap.Cost.VALUE_SPILL);
  }
}
