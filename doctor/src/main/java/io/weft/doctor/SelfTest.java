package io.weft.doctor;

import io.weft.fabric.conformance.Conformance;
import io.weft.fabric.device.DeviceContext;
import io.weft.fabric.device.DeviceSpan;
import io.weft.fabric.device.LocalDevice;
import io.weft.fabric.heap.Block;
import io.weft.fabric.heap.HeapFullException;
import io.weft.fabric.memory.Transfer;
import io.weft.fabric.rank.Fabric;
import io.weft.fabric.rank.Rank;
import io.weft.nativeloader.gpu.GpuDriver;
import java.io.IOException;
import java.io.PrintWriter;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import java.util.function.IntConsumer;

/** The conformance suite between two processes, and the transport's speed beside a plain copy's. */
final class SelfTest {
  private static final int BULK = 64 << 20;
  private static final Duration TRIAL = Duration.ofMillis(300);

  private final Fabric reader;
  private final Conformance suite;
  private final PrintWriter out;

  private SelfTest(Fabric reader, Conformance suite, PrintWriter out) {
    this.reader = reader;
    this.suite = suite;
    this.out = out;
  }

  /** Returns whether it passed, and closes the transports. */
  static boolean run(BackEnd backEnd, Started started, List<String> arguments, PrintWriter out)
      throws IOException {
    String step = "starting";
    try (OwnerProcess owner = new OwnerProcess(backEnd, started.storeUrl(), arguments);
        Fabric reader = started.join(new Rank("reader"), owner)) {
      Conformance suite =
          new Conformance(reader, OwnerMain.RANK, started.transportName(), owner::ask);
      step = "timing";
      new SelfTest(reader, suite, out).time();
      for (Conformance.Check check : Conformance.Check.values()) {
        step = check.name().toLowerCase(Locale.ROOT).replace('_', ' ');
        suite.run(check);
      }
      out.printf(
          "  self-test: passed all %d checks in two processes%n",
          Conformance.Check.values().length);
      return true;
    } catch (RuntimeException | HeapFullException e) {
      out.printf("  self-test: FAILED at '%s': %s%n", step, e.getMessage());
      return false;
    }
  }

  private void time() throws HeapFullException {
    Conformance.Place remote = suite.allocate(BULK);
    Optional<LocalDevice> gpu = reader.gpu();
    if (gpu.isPresent()) {
      try (DeviceSpan from = gpu.get().allocateBlock(BULK).buffer();
          DeviceSpan to = gpu.get().allocateBlock(BULK).buffer()) {
        compare(
            "device to device",
            size -> Transfer.await(to.slice(0, size).getFrom(remote.window(), remote.offset())),
            size -> copyPlainly(gpu.get().gpu().context(), to.address(), from.address(), size));
      }
    }
    Block own = reader.deviceHeap().orElse(reader.heap()).allocate(BULK);
    ByteBuffer target = ByteBuffer.allocateDirect(BULK);
    compare(
        "to the host",
        size -> remote.window().get(remote.offset(), target.limit(size)),
        size -> own.get(0, target.limit(size)));
    own.free();
  }

  /** As a program without Weft would, on the default stream. */
  private static void copyPlainly(DeviceContext context, long to, long from, int size) {
    context.run(
        driver -> {
          driver.copy(GpuDriver.Direction.ON_DEVICE, to, from, size, 0);
          driver.awaitStream(0);
        });
  }

  private void compare(String way, IntConsumer get, IntConsumer plain) {
    out.printf(
        Locale.ROOT,
        "  get %s: %.2f GB/s, and %.2f us for 8 bytes; a plain copy: %.2f GB/s and %.2f us%n",
        way,
        BULK / nanos(get, BULK),
        nanos(get, Long.BYTES) / 1e3,
        BULK / nanos(plain, BULK),
        nanos(plain, Long.BYTES) / 1e3);
  }

  /** The mean of the second of two trials. */
  private static double nanos(IntConsumer copy, int size) {
    trial(copy, size);
    return trial(copy, size);
  }

  private static double trial(IntConsumer copy, int size) {
    long start = System.nanoTime();
    long copies = 0;
    do {
      copy.accept(size);
      copies++;
    } while (System.nanoTime() - start < TRIAL.toNanos());
    return (double) (System.nanoTime() - start) / copies;
  }
}
