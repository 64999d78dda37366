package io.weft.fabric.heap;

import static org.assertj.core.api.Assertions.assertThat;

import io.weft.fabric.FabricException;
import io.weft.fabric.memory.HostWindow;
import io.weft.fabric.memory.Window;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.constraints.IntRange;
import net.jqwik.api.constraints.Size;

class FixedPoolTest {
  private static final long CAPACITY = 1000;

  /** A positive step commits that many bytes, and any other closes a region. */
  @Property(seed = "1", tries = 200)
  void regionsNeverOverlapAndAllSpaceComesBack(
      @ForAll @Size(max = 60) List<@IntRange(min = -300, max = 300) Integer> steps) {
    FixedPool pool =
        new FixedPool(
            "the pool", CAPACITY, (offset, size, release) -> new HostWindow(0, size, release));
    List<Window> live = new ArrayList<>();
    for (int step : steps) {
      if (step > 0) {
        try {
          live.add(pool.commit(step, window -> {}));
        } catch (FabricException full) {
          assertThat(live).isNotEmpty();
        }
      } else if (!live.isEmpty()) {
        Window closed = live.remove(-step % live.size());
        closed.close();
        assertThat(pool.offsetOf(closed)).isEmpty();
      }
      long end = 0;
      for (Window region :
          live.stream()
              .sorted(Comparator.comparing(window -> pool.offsetOf(window).orElseThrow()))
              .toList()) {
        assertThat(pool.offsetOf(region).orElseThrow()).isBetween(end, CAPACITY - region.size());
        end = pool.offsetOf(region).orElseThrow() + region.size();
      }
    }
    live.forEach(Window::close);
    assertThat(pool.commit(CAPACITY, window -> {}).size()).isEqualTo(CAPACITY);
  }
}
