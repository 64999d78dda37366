package io.weft.fabric.team;

import static java.util.Objects.requireNonNull;

import io.weft.fabric.TeamException;
import io.weft.fabric.device.DeviceSpan;
import io.weft.fabric.device.DeviceWindow;
import io.weft.fabric.device.LocalDevice;
import io.weft.fabric.heap.Heap;
import io.weft.fabric.heap.HeapFullException;
import io.weft.fabric.heap.Region;
import io.weft.fabric.memory.Atomic;
import io.weft.fabric.memory.HostWindow;
import io.weft.fabric.memory.RegionGoneException;
import io.weft.fabric.rank.Fabric;
import io.weft.fabric.rank.Wire;
import java.io.DataInputStream;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import java.util.concurrent.CompletableFuture;
import java.util.function.Supplier;
import java.util.stream.IntStream;

/** Makes symmetric buffers. Every step is agreed by all members, so all succeed or all throw. */
final class Allocations {
  private static final int FAILED = -1;

  /** This member's part of a buffer. */
  private interface Part {
    Region make() throws HeapFullException;
  }

  @SuppressWarnings("ArrayRecordComponent") // never compared, and never changed
  private record Agreed(Region own, Copy[] copies) {
    void discard() {
      closeAll(copies);
      own.retire();
    }
  }

  private final Members members;
  private final Gathers gathers;
  private final MemberStatusPoller statuses;
  private final Heap heap;
  private final Supplier<Optional<LocalDevice>> gpu;
  private final Lingering lingering;

  Allocations(
      Members members,
      Gathers gathers,
      MemberStatusPoller statuses,
      Fabric fabric,
      Lingering lingering) {
    this.members = members;
    this.gathers = gathers;
    this.statuses = statuses;
    this.heap = fabric.heap();
    this.gpu = fabric::gpu;
    this.lingering = lingering;
  }

  /** After the job's bytes comes a word that counts the members that have closed the buffer. */
  Segment allocate(long size) {
    prepare(size);
    long closers = (size + Long.BYTES - 1) & -Long.BYTES;
    long total = closers + Long.BYTES;
    Agreed agreed = agree(() -> heap.commitDedicated(total), total, Barrier.Purpose.ALLOCATE);
    return new Segment(
        size,
        agreed.copies(),
        (member, offset, length) -> agreed.copies()[member].view(offset, length),
        () -> closeAllocated(agreed, closers, () -> {}));
  }

  /** The count of closers has a region of its own, since atomic operations need host memory. */
  Segment allocateOnDevice(long size) {
    prepare(size);
    Agreed count =
        agree(() -> heap.commitDedicated(Long.BYTES), Long.BYTES, Barrier.Purpose.ALLOCATE);
    Agreed data;
    try {
      data =
          agree(
              () ->
                  gpu.get()
                      .orElseThrow(LocalDevice::absent)
                      .heap()
                      .commitDedicated(Math.max(1, size)),
              size,
              Barrier.Purpose.ALLOCATE);
    } catch (RuntimeException | Error e) {
      count.discard();
      throw e;
    }
    DeviceSpan own = new DeviceSpan(((DeviceWindow) data.own().memory()).part(0, size, () -> {}));
    return new Segment(
        data.copies(),
        own,
        () -> {
          own.close();
          closeAll(data.copies());
          closeAllocated(count, 0, data.own()::retire);
        });
  }

  Segment register(DeviceSpan memory) {
    agreeOnSize(memory.size(), Barrier.Purpose.REGISTER);
    CompletableFuture<Void> unused = new CompletableFuture<>();
    Agreed agreed =
        agree(
            () -> heap.adopt(memory.retain(() -> unused.complete(null))),
            memory.size(),
            Barrier.Purpose.REGISTER);
    return new Segment(agreed.copies(), memory, () -> withdraw(agreed, unused));
  }

  Segment register(ByteBuffer memory) {
    ByteBuffer own = memory.slice();
    agreeOnSize(own.remaining(), Barrier.Purpose.REGISTER);
    CompletableFuture<Void> unused = new CompletableFuture<>();
    Agreed agreed =
        agree(
            () -> heap.adopt(HostWindow.over(own, () -> unused.complete(null))),
            own.remaining(),
            Barrier.Purpose.REGISTER);
    return new Segment(
        own.remaining(),
        agreed.copies(),
        // A view of another member's memory could outlive that memory.
        (member, offset, length) ->
            member == members.rank()
                ? Optional.of(own.slice((int) offset, length).order(ByteOrder.LITTLE_ENDIAN))
                : Optional.empty(),
        () -> withdraw(agreed, unused));
  }

  private void prepare(long size) {
    agreeOnSize(size, Barrier.Purpose.ALLOCATE);
    if (size < 0 || size > Long.MAX_VALUE / 2) {
      throw new IllegalArgumentException("a symmetric buffer cannot have " + size + " bytes");
    }
    lingering.freeUnused();
  }

  private static void withdraw(Agreed registered, CompletableFuture<Void> unused) {
    registered.discard();
    // The caller may free the memory next, so copies under way must end first.
    unused.join();
  }

  @SuppressWarnings("FutureReturnValueIgnored") // a lost count only keeps memory until all leave
  private void closeAllocated(Agreed agreed, long closers, Runnable freeRest) {
    for (Copy copy : agreed.copies()) {
      copy.apply(closers, Atomic.add(1));
    }
    closeAll(agreed.copies());
    lingering.add(
        () ->
            closedByAll(agreed.own(), closers)
                || statuses.poll().stream().allMatch(Status::hasLeft),
        () -> {
          agreed.own().retire();
          freeRest.run();
        });
  }

  private boolean closedByAll(Region own, long closers) {
    try {
      return own.memory().getSignal(closers) == members.size();
    } catch (RegionGoneException rankHasLeft) {
      return true;
    }
  }

  private void agreeOnSize(long size, Barrier.Purpose purpose) {
    List<Long> sizes =
        gathers.fromAll(Wire.encode(out -> out.writeLong(size)), purpose).stream()
            .map(value -> Wire.decode(value, DataInputStream::readLong))
            .toList();
    List<Integer> others =
        IntStream.range(0, sizes.size())
            .filter(m -> !sizes.get(m).equals(sizes.get(0)))
            .boxed()
            .toList();
    if (!others.isEmpty()) {
      throw new TeamException(
          "the members disagree on the size: %s wants %d bytes, and %s wants %d"
              .formatted(
                  members.name(0),
                  sizes.get(0),
                  members.name(others.get(0)),
                  sizes.get(others.get(0))),
          others,
          null);
    }
  }

  private Agreed agree(Part part, long size, Barrier.Purpose purpose) {
    Region own = null;
    Copy[] copies = new Copy[0];
    boolean othersMayGoOn = false;
    try {
      String problem = "";
      try {
        own = part.make();
      } catch (HeapFullException e) {
        problem = e.explain(size);
      } catch (RuntimeException e) {
        problem = String.valueOf(e.getMessage());
      }
      int[] regionIds = results(report(own == null ? FAILED : own.id(), problem, purpose));
      try {
        copies = members.open(member -> regionIds[member], size);
      } catch (TeamException e) {
        problem = String.valueOf(e.getMessage());
      }
      // If this member fails in the last meeting, the others can still leave it with a buffer.
      othersMayGoOn = true;
      List<byte[]> reports = report(copies.length == 0 ? FAILED : 0, problem, purpose);
      othersMayGoOn = false;
      results(reports);
      return new Agreed(requireNonNull(own), copies);
    } catch (RuntimeException | Error e) {
      closeAll(copies);
      if (own != null && othersMayGoOn) {
        own.abandon();
      } else if (own != null) {
        own.retire();
      }
      throw e;
    }
  }

  private List<byte[]> report(int result, String problem, Barrier.Purpose purpose) {
    byte[] text = problem.getBytes(StandardCharsets.UTF_8);
    return gathers.fromAll(
        ByteBuffer.allocate(Integer.BYTES + text.length).putInt(result).put(text).array(), purpose);
  }

  /** Returns every member's result, or throws the problems of those that failed. */
  private int[] results(List<byte[]> reports) {
    int[] results = new int[reports.size()];
    Map<Integer, String> problems = new TreeMap<>();
    for (int member = 0; member < results.length; member++) {
      ByteBuffer report = ByteBuffer.wrap(reports.get(member));
      results[member] = report.getInt();
      if (results[member] == FAILED) {
        problems.put(
            member, members.name(member) + " failed: " + StandardCharsets.UTF_8.decode(report));
      }
    }
    if (!problems.isEmpty()) {
      throw new TeamException(
          "no buffer was made, as " + problems.values().iterator().next(),
          List.copyOf(problems.keySet()),
          null);
    }
    return results;
  }

  private static void closeAll(Copy[] copies) {
    Arrays.stream(copies).forEach(Copy::close);
  }
}
