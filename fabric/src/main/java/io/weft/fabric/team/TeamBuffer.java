package io.weft.fabric.team;

import io.weft.fabric.DeviceBuffer;
import io.weft.fabric.SymmetricBuffer;
import io.weft.fabric.TeamContext;
import io.weft.fabric.TeamException;
import io.weft.fabric.Timing;
import io.weft.fabric.device.DeviceSpan;
import io.weft.fabric.memory.Atomic;
import io.weft.fabric.memory.Mapping;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.ReadOnlyBufferException;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;
import java.util.function.LongPredicate;
import java.util.function.Predicate;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/** A segment's operations, in one context. */
final class TeamBuffer implements SymmetricBuffer {
  /** What all buffers of a member have in common. */
  record Services(
      Members members,
      MemberStatusPoller statuses,
      InFlight inFlight,
      Timings timings,
      Consumer<Segment> close) {}

  /** Moves {@code count} elements between {@code bytes} and an array, from index {@code at}. */
  private interface Elements {
    void move(ByteBuffer bytes, int at, int count);
  }

  /** Arrays go in pieces, which bounds the buffer that an unmapped copy needs. */
  private static final int ARRAY_PIECE = 2 << 20;

  private final Segment segment;
  private final InFlight.Context context;
  private final Services services;
  private final Members members;

  TeamBuffer(Segment segment, InFlight.Context context, Services services) {
    this.segment = segment;
    this.context = context;
    this.services = services;
    this.members = services.members();
  }

  @Override
  public long size() {
    return segment.size();
  }

  @Override
  public SymmetricBuffer on(TeamContext other) {
    segment.requireOpen();
    return new TeamBuffer(segment, services.inFlight().own(other), services);
  }

  @Override
  public void put(int member, long offset, ByteBuffer source) {
    long start = System.nanoTime();
    members.await(member, segment.copy(member, offset, source.remaining()).put(offset, source));
    finish(Timing.Kind.PUT, source.remaining(), start);
  }

  @Override
  public void put(int member, long offset, byte[] source, int from, int count) {
    put(
        member,
        offset,
        ByteBuffer.wrap(source, Objects.checkFromIndexSize(from, count, source.length), count));
  }

  @Override
  public void put(int member, long offset, int[] source, int from, int count) {
    new Slice(Integer.BYTES, from, count, source.length)
        .put(member, offset, (bytes, at, n) -> bytes.asIntBuffer().put(source, at, n));
  }

  @Override
  public void put(int member, long offset, long[] source, int from, int count) {
    new Slice(Long.BYTES, from, count, source.length)
        .put(member, offset, (bytes, at, n) -> bytes.asLongBuffer().put(source, at, n));
  }

  @Override
  public void put(int member, long offset, float[] source, int from, int count) {
    new Slice(Float.BYTES, from, count, source.length)
        .put(member, offset, (bytes, at, n) -> bytes.asFloatBuffer().put(source, at, n));
  }

  @Override
  public void put(int member, long offset, double[] source, int from, int count) {
    new Slice(Double.BYTES, from, count, source.length)
        .put(member, offset, (bytes, at, n) -> bytes.asDoubleBuffer().put(source, at, n));
  }

  @Override
  public void get(int member, long offset, ByteBuffer target) {
    long start = System.nanoTime();
    members.await(member, copyToFill(member, offset, target).get(offset, target));
    finish(Timing.Kind.GET, target.remaining(), start);
  }

  @Override
  public void get(int member, long offset, byte[] target, int from, int count) {
    get(
        member,
        offset,
        ByteBuffer.wrap(target, Objects.checkFromIndexSize(from, count, target.length), count));
  }

  @Override
  public void get(int member, long offset, int[] target, int from, int count) {
    new Slice(Integer.BYTES, from, count, target.length)
        .get(member, offset, (bytes, at, n) -> bytes.asIntBuffer().get(target, at, n));
  }

  @Override
  public void get(int member, long offset, long[] target, int from, int count) {
    new Slice(Long.BYTES, from, count, target.length)
        .get(member, offset, (bytes, at, n) -> bytes.asLongBuffer().get(target, at, n));
  }

  @Override
  public void get(int member, long offset, float[] target, int from, int count) {
    new Slice(Float.BYTES, from, count, target.length)
        .get(member, offset, (bytes, at, n) -> bytes.asFloatBuffer().get(target, at, n));
  }

  @Override
  public void get(int member, long offset, double[] target, int from, int count) {
    new Slice(Double.BYTES, from, count, target.length)
        .get(member, offset, (bytes, at, n) -> bytes.asDoubleBuffer().get(target, at, n));
  }

  @Override
  public CompletableFuture<Void> putAsync(int member, long offset, ByteBuffer source) {
    Copy copy = segment.copy(member, offset, source.remaining());
    return start(
        Timing.Kind.PUT, member, source.remaining(), () -> copy.put(offset, source.slice()));
  }

  @Override
  public CompletableFuture<Void> getAsync(int member, long offset, ByteBuffer target) {
    Copy copy = copyToFill(member, offset, target);
    return start(
        Timing.Kind.GET, member, target.remaining(), () -> copy.get(offset, target.slice()));
  }

  @Override
  public void putFromDevice(int member, long offset, DeviceBuffer source) {
    long start = System.nanoTime();
    Copy copy = segment.copy(member, offset, source.size());
    members.await(member, DeviceMoves.put(members, member, copy, offset, DeviceSpan.of(source)));
    finish(Timing.Kind.PUT, source.size(), start);
  }

  @Override
  public void getToDevice(int member, long offset, DeviceBuffer target) {
    long start = System.nanoTime();
    Copy copy = segment.copy(member, offset, target.size());
    members.await(member, DeviceMoves.get(members, member, copy, offset, DeviceSpan.of(target)));
    finish(Timing.Kind.GET, target.size(), start);
  }

  @Override
  public CompletableFuture<Void> putFromDeviceAsync(int member, long offset, DeviceBuffer source) {
    Copy copy = segment.copy(member, offset, source.size());
    DeviceSpan local = DeviceSpan.of(source);
    return start(
        Timing.Kind.PUT,
        member,
        local.size(),
        () -> DeviceMoves.put(members, member, copy, offset, local));
  }

  @Override
  public CompletableFuture<Void> getToDeviceAsync(int member, long offset, DeviceBuffer target) {
    Copy copy = segment.copy(member, offset, target.size());
    DeviceSpan local = DeviceSpan.of(target);
    return start(
        Timing.Kind.GET,
        member,
        local.size(),
        () -> DeviceMoves.get(members, member, copy, offset, local));
  }

  @Override
  public Optional<DeviceBuffer> onDevice() {
    segment.requireOpen();
    return segment.ownOnDevice().map(own -> own.slice(0, own.size()));
  }

  @Override
  public void putInt(int member, long offset, int value) {
    Mapping mapping = segment.mapping(member, offset, Integer.BYTES);
    if (mapping == null) {
      put(member, offset, littleEndian(Integer.BYTES).putInt(0, value));
    } else {
      mapping.putInt(offset, value);
      segment.requireOpen();
    }
  }

  @Override
  public void putLong(int member, long offset, long value) {
    Mapping mapping = segment.mapping(member, offset, Long.BYTES);
    if (mapping == null) {
      put(member, offset, littleEndian(Long.BYTES).putLong(0, value));
    } else {
      mapping.putLong(offset, value);
      segment.requireOpen();
    }
  }

  @Override
  public int getInt(int member, long offset) {
    Mapping mapping = segment.mapping(member, offset, Integer.BYTES);
    if (mapping == null) {
      return fetch(member, offset, Integer.BYTES).getInt(0);
    }
    int value = mapping.getInt(offset);
    segment.requireOpen();
    return value;
  }

  @Override
  public long getLong(int member, long offset) {
    Mapping mapping = segment.mapping(member, offset, Long.BYTES);
    if (mapping == null) {
      return fetch(member, offset, Long.BYTES).getLong(0);
    }
    long value = mapping.getLong(offset);
    segment.requireOpen();
    return value;
  }

  @Override
  public long fetchAdd(int member, long offset, long delta) {
    return apply(member, offset, Atomic.add(delta));
  }

  @Override
  public long compareAndSwap(int member, long offset, long expected, long value) {
    return apply(member, offset, Atomic.compareAndSwap(expected, value));
  }

  @Override
  public long getSignal(int member, long offset) {
    return apply(member, offset, Atomic.READ);
  }

  @Override
  public long setSignal(int member, long offset, long value) {
    return apply(member, offset, Atomic.swap(value));
  }

  @Override
  public void putWithSignal(
      int member, long offset, ByteBuffer source, long signalOffset, long signal) {
    // Checked first, so that a bad signal puts nothing.
    copyWithWord(member, signalOffset);
    put(member, offset, source);
    setSignal(member, signalOffset, signal);
  }

  @Override
  public CompletableFuture<Void> putWithSignalAsync(
      int member, long offset, ByteBuffer source, long signalOffset, long signal) {
    copyWithWord(member, signalOffset);
    Copy copy = segment.copy(member, offset, source.remaining());
    return start(
        Timing.Kind.PUT,
        member,
        source.remaining(),
        () ->
            services
                .inFlight()
                .chain(
                    copy.put(offset, source.slice()),
                    () -> copy.apply(signalOffset, Atomic.swap(signal))));
  }

  @Override
  public long waitUntil(long offset, LongPredicate condition) {
    long start = System.nanoTime();
    int self = members.rank();
    Copy own = copyWithWord(self, offset);
    long[] seen = new long[1];
    BooleanSupplier met =
        () -> {
          seen[0] = members.await(self, own.apply(offset, Atomic.READ));
          segment.requireOpen();
          return condition.test(seen[0]);
        };
    if (!members.waiter().until(met, () -> !where(Status::hasDied).isEmpty())) {
      throw noSignal(offset, seen[0]);
    }
    finish(Timing.Kind.WAIT, 0, start);
    return seen[0];
  }

  @Override
  public Optional<ByteBuffer> directView(int member, long offset, int length) {
    return segment.view(member, offset, length);
  }

  @Override
  public void close() {
    services.close().accept(segment);
  }

  Copy copyOf(int member) {
    return segment.copy(member, 0, 0);
  }

  private TeamException noSignal(long offset, long seen) {
    List<Integer> dead = where(Status::hasDied);
    List<Integer> absent = dead.isEmpty() ? where(Status::hasLeft) : dead;
    String names = absent.stream().map(members::name).collect(Collectors.joining(", "));
    String why =
        dead.isEmpty()
            ? "after "
                + members.waiter().timeoutText()
                + (absent.isEmpty() ? "" : ", and " + names + " left the team")
            : "and " + names + " died or stopped answering";
    return new TeamException(
        "the signal at offset %d is still %d %s".formatted(offset, seen, why), absent, null);
  }

  private List<Integer> where(Predicate<Status> test) {
    List<Status> all = services.statuses().poll();
    return IntStream.range(0, all.size()).filter(m -> test.test(all.get(m))).boxed().toList();
  }

  private long apply(int member, long offset, Atomic atomic) {
    Copy copy = copyWithWord(member, offset);
    if (copy instanceof MappedCopy mapped) {
      long before = mapped.mapping().apply(offset, atomic);
      segment.requireOpen();
      return before;
    }
    long start = System.nanoTime();
    long before = members.await(member, copy.apply(offset, atomic));
    finish(Timing.Kind.ATOMIC, Long.BYTES, start);
    return before;
  }

  private Copy copyWithWord(int member, long offset) {
    Copy copy = segment.copy(member, offset, Long.BYTES);
    if (segment.ownOnDevice().isPresent()) {
      throw new UnsupportedOperationException(
          "signals and atomic operations need a buffer in host memory");
    }
    if (offset % Long.BYTES != 0) {
      throw new IllegalArgumentException(
          "an atomic word must lie at a multiple of 8, not at offset " + offset);
    }
    return copy;
  }

  private Copy copyToFill(int member, long offset, ByteBuffer target) {
    if (target.isReadOnly()) {
      throw new ReadOnlyBufferException();
    }
    return segment.copy(member, offset, target.remaining());
  }

  private ByteBuffer fetch(int member, long offset, int length) {
    ByteBuffer bytes = littleEndian(length);
    get(member, offset, bytes);
    return bytes;
  }

  private CompletableFuture<Void> start(
      Timing.Kind kind, int member, long bytes, Supplier<CompletableFuture<Void>> begin) {
    long start = System.nanoTime();

    CompletableFuture<Void> result =
        context.start(segment, member, begin, () -> services.timings().add(kind, bytes, start));
    segment.requireOpen();
    return result;
  }

  private void finish(Timing.Kind kind, long bytes, long startNanos) {
    segment.requireOpen();
    services.timings().add(kind, bytes, startNanos);
  }

  private static ByteBuffer littleEndian(int size) {
    return ByteBuffer.allocate(size).order(ByteOrder.LITTLE_ENDIAN);
  }

  /** Part of an array of primitives that are {@code width} bytes each. */
  private final class Slice {
    private final int width;
    private final int from;
    private final int count;

    Slice(int width, int from, int count, int arrayLength) {
      this.width = width;
      this.from = Objects.checkFromIndexSize(from, count, arrayLength);
      this.count = count;
    }

    void put(int member, long offset, Elements elements) {
      move(Timing.Kind.PUT, member, offset, elements);
    }

    void get(int member, long offset, Elements elements) {
      move(Timing.Kind.GET, member, offset, elements);
    }

    private void move(Timing.Kind kind, int member, long offset, Elements elements) {
      long start = System.nanoTime();
      Copy copy = segment.copy(member, offset, (long) count * width);
      for (int done = 0; done < count; ) {
        int piece = Math.min(count - done, ARRAY_PIECE / width);
        long at = offset + (long) done * width;
        if (copy instanceof MappedCopy mapped) {
          elements.move(mapped.mapping().view(at, piece * width), from + done, piece);
        } else if (kind == Timing.Kind.PUT) {
          ByteBuffer bytes = littleEndian(piece * width);
          elements.move(bytes, from + done, piece);
          members.await(member, copy.put(at, bytes));
        } else {
          ByteBuffer bytes = littleEndian(piece * width);
          members.await(member, copy.get(at, bytes));
          elements.move(bytes, from + done, piece);
        }
        done += piece;
      }
      finish(kind, (long) count * width, start);
    }
  }
}
