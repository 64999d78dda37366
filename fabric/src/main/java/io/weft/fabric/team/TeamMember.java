package io.weft.fabric.team;

import static java.util.Objects.requireNonNull;

import io.weft.fabric.DeviceBuffer;
import io.weft.fabric.Reach;
import io.weft.fabric.StagingBuffer;
import io.weft.fabric.SymmetricBuffer;
import io.weft.fabric.Team;
import io.weft.fabric.TeamContext;
import io.weft.fabric.Timing;
import io.weft.fabric.TransferStream;
import io.weft.fabric.device.DeviceSpan;
import io.weft.fabric.device.LocalDevice;
import io.weft.fabric.heap.Region;
import io.weft.fabric.memory.StagingPool;
import io.weft.fabric.rank.Fabric;
import io.weft.fabric.transport.Transport;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.EnumSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Executor;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.Consumer;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** One member's side of a team. */
public final class TeamMember implements Team {
  private static final int STREAMS = 4;

  private record Route(String transport, Set<Reach.Capability> capabilities) implements Reach {}

  private final Members members;
  private final Copy[] control;
  private final MemberStatusPoller statuses;
  private final Barrier barrier;
  private final Gathers gathers;
  private final Allocations allocations;
  private final UserContexts userContexts;
  private final InFlight inFlight;
  private final InFlight.Context defaultContext;
  private final Runnable linger;
  private final Timings timings = new Timings();
  private final StagingPool staging = new StagingPool(ByteBuffer::allocateDirect);
  private final Supplier<Optional<LocalDevice>> gpuInUse;
  private final List<QueuedStream> streams = new ArrayList<>();
  private final AtomicInteger streamsHandedOut = new AtomicInteger();
  private final Set<Segment> segments = ConcurrentHashMap.newKeySet();
  private final ReentrantLock collectiveLock = new ReentrantLock();
  private final AtomicBoolean closing = new AtomicBoolean();

  /** Takes over {@code controlRegion}, unless this throws. */
  TeamMember(
      Members members, Fabric fabric, Region controlRegion, Lingering lingering, Executor workers) {
    this.members = members;
    this.gpuInUse = fabric::gpuInUse;
    this.control = members.openControl();
    this.statuses = new MemberStatusPoller(members, control);
    this.barrier = new Barrier(members, control, statuses);
    this.gathers = new Gathers(members, control, barrier);
    this.allocations = new Allocations(members, gathers, statuses, fabric, lingering);
    this.userContexts = new UserContexts(members, control);
    this.inFlight = new InFlight(members, workers);
    this.defaultContext = inFlight.newContext();
    for (int i = 0; i < STREAMS; i++) {
      streams.add(new QueuedStream(this, barrier::requireOpen, fabric::gpu, timings, workers));
    }
    this.linger =
        () ->
            lingering.add(
                () -> statuses.poll().stream().allMatch(Status::hasLeft),
                () -> {
                  statuses.end();
                  Arrays.stream(control).forEach(Copy::close);
                  controlRegion.retire();
                });
  }

  @Override
  public int rank() {
    return members.rank();
  }

  @Override
  public int size() {
    return members.size();
  }

  @Override
  public SymmetricBuffer allocate(long size) {
    return collective(Timing.Kind.ALLOCATE, size, () -> adopt(allocations.allocate(size)));
  }

  @Override
  public SymmetricBuffer register(ByteBuffer memory) {
    return collective(
        Timing.Kind.ALLOCATE, memory.remaining(), () -> adopt(allocations.register(memory)));
  }

  @Override
  public SymmetricBuffer allocateOnDevice(long size) {
    return collective(Timing.Kind.ALLOCATE, size, () -> adopt(allocations.allocateOnDevice(size)));
  }

  @Override
  public SymmetricBuffer registerOnDevice(DeviceBuffer memory) {
    return collective(
        Timing.Kind.ALLOCATE,
        memory.size(),
        () -> adopt(allocations.register(DeviceSpan.of(memory))));
  }

  @Override
  public void barrier() {
    barrier.requireOpen();
    try {
      forEachStream(QueuedStream::drain);
      inFlight.quietAll();
    } catch (RuntimeException e) {
      barrier.giveUp(e);
      throw e;
    }
    sync();
  }

  @Override
  public void sync() {
    collective(
        Timing.Kind.BARRIER,
        0,
        () -> {
          barrier.meet(Barrier.tag(Barrier.Purpose.BARRIER, 0));
          return this;
        });
  }

  @Override
  public List<byte[]> allGather(byte[] value) {
    return collective(
        Timing.Kind.GATHER, value.length, () -> gathers.fromAll(value, Barrier.Purpose.ALL_GATHER));
  }

  @Override
  public byte[] broadcast(int root, byte @Nullable [] value) {
    byte[] own =
        members.check(root) == rank() ? requireNonNull(value, "the root's value") : new byte[0];
    return collective(Timing.Kind.GATHER, own.length, () -> gathers.fromOne(root, own));
  }

  @Override
  public void fence() {
    barrier.requireOpen();
    defaultContext.fence();
  }

  @Override
  public void quiet() {
    barrier.requireOpen();
    defaultContext.quiet();
  }

  @Override
  public TeamContext newContext() {
    barrier.requireOpen();
    return inFlight.newContext();
  }

  @Override
  public TransferStream nextStream() {
    barrier.requireOpen();
    return streams.get(Math.floorMod(streamsHandedOut.getAndIncrement(), STREAMS));
  }

  @Override
  public StagingBuffer borrowStaging(int size) {
    barrier.requireOpen();
    return gpuInUse
        .get()
        .map(device -> device.gpu().pinned().lendToJob(size))
        .orElseGet(() -> staging.borrow(size));
  }

  @Override
  public Reach reach(int member) {
    barrier.requireOpen();
    Transport transport = members.peer(member).transport();
    Set<Reach.Capability> capabilities = EnumSet.noneOf(Reach.Capability.class);
    if (control[member].isAddressable()) {
      capabilities = EnumSet.allOf(Reach.Capability.class);
    } else if (transport.isOneSided()) {
      capabilities.add(Reach.Capability.ONE_SIDED_COPIES);
    }
    return new Route(transport.name(), Collections.unmodifiableSet(capabilities));
  }

  @Override
  public boolean canReach(int member) {
    barrier.requireOpen();
    return statuses.isPresent(members.check(member));
  }

  @Override
  public void setUserContext(byte[] value) {
    barrier.requireOpen();
    userContexts.set(value);
  }

  @Override
  public byte[] userContext(int member) {
    barrier.requireOpen();
    return userContexts.get(members.check(member));
  }

  @Override
  public Map<Timing.Kind, Timing> timings() {
    return timings.snapshot();
  }

  @Override
  public void close() {
    if (closing.getAndSet(true)) {
      return;
    }
    List<Runnable> steps = new ArrayList<>();
    steps.add(this::abandonStreamsIfCancelled);
    streams.forEach(stream -> steps.add(stream::drain));
    steps.add(inFlight::close);
    steps.add(() -> segments.forEach(this::close));
    steps.add(barrier::close);
    steps.add(linger);
    runAll(steps);
  }

  /** As {@link #close}, on the job's behalf: a thread of its own may still hold a direct view. */
  public void closeAfterTask() {
    segments.forEach(Segment::keepViewsValid);
    close();
  }

  private void close(Segment segment) {
    if (segments.remove(segment)) {
      runAll(
          List.of(
              () -> forEachStream(QueuedStream::settle),
              () -> inFlight.settleBuffer(segment),
              segment::close));
    }
  }

  /** An item of a stream waits for no stream, as two of them could wait for each other. */
  private void forEachStream(Consumer<QueuedStream> wait) {
    if (streamsHandedOut.get() != 0 && streams.stream().noneMatch(QueuedStream::isWorking)) {
      streams.forEach(wait);
    }
  }

  private void abandonStreamsIfCancelled() {
    try {
      members.waiter().checkCancelled();
    } catch (RuntimeException cancelled) {
      streams.forEach(QueuedStream::abandon);
    }
  }

  /** Runs every step, whatever the earlier ones throw, and then throws the first failure. */
  private static void runAll(List<Runnable> steps) {
    RuntimeException first = null;
    for (Runnable step : steps) {
      try {
        step.run();
      } catch (RuntimeException e) {
        first = first == null ? e : first;
      }
    }
    if (first != null) {
      throw first;
    }
  }

  private SymmetricBuffer adopt(Segment segment) {
    segments.add(segment);
    if (closing.get()) {
      close(segment);
      throw new IllegalStateException("the team is closed");
    }
    return new TeamBuffer(
        segment,
        defaultContext,
        new TeamBuffer.Services(members, statuses, inFlight, timings, this::close));
  }

  private <T> T collective(Timing.Kind kind, long bytes, Supplier<T> work) {
    barrier.requireOpen();
    if (!collectiveLock.tryLock()) {
      throw new IllegalStateException(
          "another thread or a stream of this member is in a collective, so their order is unknown");
    }
    try {
      long start = System.nanoTime();
      T result = work.get();
      timings.add(kind, bytes, start);
      return result;
    } finally {
      collectiveLock.unlock();
    }
  }
}
