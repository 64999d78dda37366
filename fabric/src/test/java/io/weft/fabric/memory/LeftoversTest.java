package io.weft.fabric.memory;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import java.time.Duration;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.locks.LockSupport;
import org.junit.jupiter.api.Test;

class LeftoversTest {
  private Object held;

  @Test
  void whatOutlivedACollectionThatNobodyWaitedForIsFreedWhenMemoryRunsOut() {
    AtomicBoolean freed = new AtomicBoolean();
    held = new Object();
    Garbage.whenCollected(held, () -> freed.set(true));
    Leftovers.add(held, 1);
    Leftovers.collectAtEnd();

    held = null;
    assertThat(Leftovers.collectNow()).isTrue();
    assertThat(freed).isTrue();
  }

  @Test
  void whatAnOrdinaryCollectionFoundIsWaitedFor() throws InterruptedException {
    AtomicBoolean freed = new AtomicBoolean();
    held = new Object();
    Garbage.whenCollected(
        held,
        () -> {
          LockSupport.parkNanos(Duration.ofMillis(400).toNanos());
          freed.set(true);
        });
    Leftovers.add(held, 1);

    held = null;
    System.gc();
    Thread.sleep(50); // Until the JVM has queued the references.
    assertThat(Leftovers.collectNow()).isTrue();
    assertThat(freed).isTrue();
  }

  @Test
  void anIdleProcessComesBackForWhatAThreadStillHeld() {
    AtomicBoolean freed = new AtomicBoolean();
    held = new Object();
    Garbage.whenCollected(held, () -> freed.set(true));
    Leftovers.add(held, 1);
    Leftovers.collectNow();
    assertThat(freed).isFalse();

    held = null;
    await()
        .atMost(Duration.ofSeconds(30))
        .until(
            () -> {
              Leftovers.collectAtLeisure();
              return freed.get();
            });
  }
}
