package io.weft.fabric.rank;

import io.weft.fabric.device.LocalDevice;
import io.weft.fabric.heap.GuardTable;
import io.weft.fabric.heap.Heap;
import io.weft.fabric.heap.MemoryBudget;
import io.weft.fabric.heap.Regions;
import io.weft.fabric.memory.BorrowedWindow;
import io.weft.fabric.memory.Daemons;
import io.weft.fabric.memory.HostWindow;
import io.weft.fabric.memory.Mapping;
import io.weft.fabric.memory.Window;
import io.weft.fabric.transport.DeviceMemory;
import io.weft.fabric.transport.Liveness;
import io.weft.fabric.transport.MappableFile;
import io.weft.fabric.transport.MemorySource;
import io.weft.fabric.transport.Transport;
import java.time.Duration;
import java.util.Collection;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;

/** One rank: its heap, and its routes to the other ranks. A process may hold several. */
public final class Fabric implements AutoCloseable {
  /**
   * When memory is given back.
   *
   * @param interval between checks for idle regions and dead peers
   * @param regionIdleTime how long an empty region is kept for reuse
   */
  public record Upkeep(Duration interval, Duration regionIdleTime) {
    public static final Upkeep DEFAULT = new Upkeep(Duration.ofSeconds(1), Duration.ofMinutes(1));
  }

  private static final System.Logger LOG = System.getLogger(Fabric.class.getName());

  private static final Duration LONGEST_IDLE_ON_DEVICE = Duration.ofSeconds(2);
  private static final int ROUNDS_PER_DIRECTORY_CHECK = 10;
  private static final int PRESSURE_CHECKS_PER_ROUND = 4;

  private final Rank rank;
  private final List<Transport> transports;
  private final Route hostRoute;
  private final Optional<Transport> deviceTransport;
  private final Map<DeviceMemory, DeviceHeap> deviceHeaps = new LinkedHashMap<>();
  private final Directory directory;
  private final Exports exports;
  private final Regions regions;
  private final Heap heap;
  private final GuardTable guards;
  private final Peer self = new Self();
  private final List<Runnable> chores = new CopyOnWriteArrayList<>();
  private final Peers peers;

  /** Two threads, since giving back waits for the disk. */
  private final ScheduledExecutorService janitor =
      Executors.newScheduledThreadPool(2, Daemons.named("weft-janitor"));

  private final AtomicBoolean closed = new AtomicBoolean();
  private long rounds;

  private Fabric(Rank rank, List<Transport> transports, MemoryBudget budget, Directory directory) {
    this.rank = rank;
    this.transports = List.copyOf(transports);
    this.directory = directory;
    this.peers = new Peers(this.transports, directory);
    this.exports = new Exports(rank, this.transports, directory);
    MemorySource source =
        transports.stream()
            .flatMap(transport -> transport.memorySource().stream())
            .findFirst()
            .orElse(HostWindow::allocatePrivate);
    this.regions = new Regions(source, budget, exports);
    this.heap = new Heap(regions);
    this.guards = new GuardTable(regions);
    this.hostRoute =
        new Route(
            transports.stream().filter(Transport::carriesHostMemory).findFirst().orElseThrow(),
            Map.of());
    this.deviceTransport =
        transports.stream().filter(transport -> !transport.carriesHostMemory()).findFirst();
    for (DeviceMemory memory : deviceTransport.map(Transport::deviceMemories).orElse(List.of())) {
      deviceHeaps.put(memory, new DeviceHeap(memory, regions, budget));
    }
  }

  /**
   * Joins the fabric, with nothing committed yet.
   *
   * @param transports in order of preference; closed with the fabric, or at once if this throws
   */
  @SuppressWarnings("FutureReturnValueIgnored") // the chores throw nothing
  public static Fabric join(
      Rank rank,
      List<Transport> transports,
      MemoryBudget budget,
      Directory directory,
      Upkeep upkeep) {
    if (transports.stream().noneMatch(Transport::carriesHostMemory)) {
      transports.forEach(Transport::close);
      throw new IllegalArgumentException("a rank needs at least one transport for host memory");
    }
    Fabric fabric = new Fabric(rank, transports, budget, directory);
    try {
      fabric.exports.publish();
    } catch (RuntimeException e) {
      fabric.close();
      throw e;
    }
    long millis = upkeep.interval().toMillis();
    fabric.janitor.scheduleWithFixedDelay(
        () -> fabric.tidy(upkeep.regionIdleTime()), millis, millis, TimeUnit.MILLISECONDS);
    long nanos = upkeep.interval().toNanos() / PRESSURE_CHECKS_PER_ROUND;
    fabric.janitor.scheduleWithFixedDelay(
        () -> fabric.attempt(() -> fabric.relieve(budget)), nanos, nanos, TimeUnit.NANOSECONDS);
    return fabric;
  }

  public Heap heap() {
    return heap;
  }

  /**
   * On the calling thread's accelerator, which this opens. Empty if there is none, or it does not
   * work.
   */
  public Optional<Heap> deviceHeap() {
    return ownDevice().filter(DeviceHeap::isUsable).map(DeviceHeap::heap);
  }

  /** See {@link DeviceMemory#shuffleCapacity}. It needs a {@link #deviceHeap}. */
  public long deviceShuffleCapacity() {
    return ownDevice().orElseThrow().shuffleCapacity();
  }

  /** As {@link #deviceHeap}, for a GPU. */
  public Optional<LocalDevice> gpu() {
    return ownDevice().filter(DeviceHeap::isUsable).flatMap(DeviceHeap::gpu);
  }

  /** As {@link #gpu}, if that is open already. */
  public Optional<LocalDevice> gpuInUse() {
    return ownDevice().filter(DeviceHeap::isOpenGpu).flatMap(DeviceHeap::gpu);
  }

  /** As {@link #gpu}, but opens nothing, so it may turn out not to work. */
  public Optional<LocalDevice> assignedGpu() {
    return ownDevice().flatMap(DeviceHeap::gpu);
  }

  /** Those of all threads. Opens nothing. */
  public List<LocalDevice> gpus() {
    return deviceHeaps.values().stream().flatMap(device -> device.gpu().stream()).toList();
  }

  /** Does not open the accelerators. */
  public void addDeviceEvictor(Heap.Cost cost, Heap.Evictor evictor) {
    deviceHeaps.values().forEach(device -> device.heap().addEvictor(cost, evictor));
  }

  private Optional<DeviceHeap> ownDevice() {
    return deviceTransport.flatMap(Transport::deviceMemory).map(deviceHeaps::get);
  }

  public GuardTable guards() {
    return guards;
  }

  public long committedBytes() {
    return regions.committedBytes();
  }

  /**
   * Equal for ranks that may share memory; empty if this one prefers a transport that shares none.
   */
  public Optional<String> memoryDomain() {
    return hostRoute.transport().memoryDomain();
  }

  /** This rank, reached as any other is. */
  public Peer self() {
    return self;
  }

  /**
   * Finds the route to a rank.
   *
   * @throws PeerLostException if it is not a member
   * @throws NoRouteException if no transport reaches it
   */
  public Peer peer(Rank target) {
    return target.equals(rank) ? self : peers.get(target);
  }

  /** Finds routes to those of {@code targets} that are members, in one trip to the directory. */
  public void connect(Collection<Rank> targets) {
    peers.connect(targets.stream().filter(target -> !target.equals(rank)).toList());
  }

  /** The other ranks that it keeps a route to. */
  public List<Peer> knownPeers() {
    return peers.all();
  }

  /** Whether some transport of this rank gets from other hosts without their owners' help. */
  public boolean getsAcrossNetwork() {
    return transports.stream().anyMatch(each -> each.isOneSided() && each.crossesNetwork());
  }

  /** Asks the directory, and lets go of the rank's memory if it has left. */
  public boolean isMember(Rank target) {
    boolean member = !directory.find(List.of(target)).isEmpty();
    if (!member) {
      peers.forget(target);
    }
    return member;
  }

  /**
   * Whether the peer can never again rely on this rank's memory. One that may have it mapped must
   * be proved dead, since a process that the directory gave up on may only be paused.
   */
  public boolean hasEnded(Peer peer) {
    return switch (peer.liveness()) {
      case ALIVE -> false;
      case ENDED -> true;
      case UNKNOWN -> !isMember(peer.rank());
    };
  }

  /** Runs {@code chore} in every round of upkeep. */
  public void onUpkeep(Runnable chore) {
    chores.add(chore);
  }

  public boolean isClosed() {
    return closed.get();
  }

  /** Leaves the fabric. Threads still using it get exceptions, never a fault. */
  @Override
  public void close() {
    if (closed.compareAndSet(false, true)) {
      janitor.shutdownNow();
      exports.leave();
      peers.close();
      transports.forEach(Transport::stopServing);
      deviceHeaps.values().forEach(device -> device.regions().close());
      regions.close();
      transports.forEach(Transport::close);
    }
  }

  private void tidy(Duration regionIdleTime) {
    attempt(peers::dropGoneRegions);
    if (++rounds % ROUNDS_PER_DIRECTORY_CHECK == 0) {
      attempt(peers::followDirectory);
    }
    attempt(() -> transports.forEach(Transport::sweep));
    chores.forEach(this::attempt);
    attempt(() -> heap.retireIdle(regionIdleTime));
    Duration onDevice = Collections.min(List.of(regionIdleTime, LONGEST_IDLE_ON_DEVICE));
    attempt(() -> deviceHeaps.values().forEach(device -> device.heap().retireIdle(onDevice)));
  }

  private void relieve(MemoryBudget budget) {
    long shortfall = regions.committedBytes() == 0 ? 0 : budget.shortfall();
    if (shortfall > 0) {
      heap.giveBack(shortfall);
    }
  }

  private void attempt(Runnable chore) {
    try {
      if (!closed.get()) {
        chore.run();
      }
    } catch (Throwable e) {
      // Anything that escaped would cancel every later round.
      LOG.log(System.Logger.Level.WARNING, "A chore of Weft's upkeep failed", e);
    }
  }

  private final class Self implements Peer {
    @Override
    public Rank rank() {
      return rank;
    }

    @Override
    public Transport transport() {
      return hostRoute.transport();
    }

    @Override
    public Route routeTo(int regionId) {
      return regions.isOnDevice(regionId)
          ? new Route(deviceTransport.orElseThrow(), Map.of())
          : hostRoute;
    }

    @Override
    public Map<String, String> refusals() {
      return Map.of();
    }

    @Override
    public Optional<String> contact(String transportName) {
      return exports.contact(transportName);
    }

    @Override
    public Window window(int regionId) {
      return regions.window(regionId);
    }

    @Override
    public Window open(int regionId) {
      return new BorrowedWindow(regions.window(regionId));
    }

    @Override
    public Optional<Mapping> map(int regionId, Mapping.Request request) {
      Window memory = regions.window(regionId);
      for (Transport transport : transports) {
        Optional<Mapping> mapping = transport.mapOwn(memory, request);
        if (mapping.isPresent()) {
          return mapping;
        }
      }
      return Optional.empty();
    }

    @Override
    public Optional<MappableFile> fileOf(int regionId) {
      Window memory = regions.window(regionId);
      return transports.stream()
          .flatMap(transport -> transport.ownFile(memory).stream())
          .findFirst();
    }

    @Override
    public Liveness liveness() {
      return Liveness.ALIVE;
    }
  }
}
