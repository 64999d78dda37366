package io.weft.spark.plugin;

import io.weft.arrow.memory.Scope;
import io.weft.arrow.share.Batches;
import io.weft.fabric.Team;
import io.weft.fabric.heap.FirstTier;
import io.weft.fabric.heap.Heap;
import io.weft.fabric.heap.HeapFullException;
import io.weft.fabric.heap.MemoryBudget;
import io.weft.fabric.heap.SystemMemory;
import io.weft.fabric.heap.Tier;
import io.weft.fabric.lease.Leases;
import io.weft.fabric.memory.Leftovers;
import io.weft.fabric.memory.Sizes;
import io.weft.fabric.rank.Directory;
import io.weft.fabric.rank.Fabric;
import io.weft.fabric.rank.Messenger;
import io.weft.fabric.rank.Rank;
import io.weft.fabric.share.SharedMemory;
import io.weft.fabric.share.SpillableObjects;
import io.weft.fabric.team.Invitation;
import io.weft.fabric.team.Rendezvous;
import io.weft.fabric.team.TeamMember;
import io.weft.fabric.team.Teams;
import io.weft.fabric.transport.Transport;
import io.weft.spark.broadcast.OpenTables;
import io.weft.spark.broadcast.store.BroadcastStore;
import io.weft.spark.broadcast.store.ValueCache;
import io.weft.spark.conf.HeapBudget;
import io.weft.spark.conf.Settings;
import io.weft.spark.conf.WeftConf;
import io.weft.spark.net.DriverRpc;
import io.weft.spark.net.Endpoint;
import io.weft.spark.net.EndpointMessenger;
import io.weft.spark.python.SparkApplication;
import io.weft.spark.python.broadcast.PythonBroadcasts;
import io.weft.spark.report.Fallback;
import io.weft.spark.runtime.Services;
import io.weft.spark.share.batches.ExchangedBatches;
import io.weft.spark.share.table.TableBlockStore;
import io.weft.spark.share.table.TableClient;
import io.weft.spark.share.task.RunningTasks;
import io.weft.spark.share.task.TeamCoordinator;
import io.weft.spark.share.values.LocalValues;
import io.weft.spark.shuffle.ShuffleService;
import io.weft.spark.shuffle.store.Spill;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Consumer;
import org.apache.spark.BarrierTaskContext;
import org.apache.spark.SparkEnv;
import org.apache.spark.TaskContext;
import org.apache.spark.resource.ResourceInformation;
import org.apache.spark.util.TaskCompletionListener;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Everything that Weft runs in one process. In local mode, driver and executor share it. */
public final class WeftRuntime implements AutoCloseable {
  /**
   * Where this process runs.
   *
   * @param cores those that Spark gave it, if it has not all of the host's
   * @param resources those that Spark gave it, such as GPUs
   * @param isLocal whether it is the driver and the only executor too
   */
  record Place(
      Endpoint.Address address,
      Optional<Integer> cores,
      Map<String, ResourceInformation> resources,
      boolean isLocal) {}

  /** The driver, as this process reaches it. */
  record Driver(Directory directory, Consumer<Fallback> fallbacks, DriverRpc rpc) {}

  private static final Logger LOG = LoggerFactory.getLogger(WeftRuntime.class);

  private static final Duration IDLE_BEFORE_COLLECTING = Duration.ofSeconds(2);

  private final Fabric fabric;
  private final Driver driver;
  private final HeapBudget budget;
  private final Duration teamTimeout;
  private final RunningTasks tasks = new RunningTasks();
  private final Teams teams;
  private final Leases leases;
  private final SharedMemory memory;
  private final Messenger messenger;
  private final LocalValues values;
  private final Batches batches;
  private final ShuffleService shuffles;
  private final ExchangedBatches exchanged;
  private final BroadcastStore broadcasts;
  private final Optional<SparkApplication> python;

  private WeftRuntime(
      SparkEnv env,
      WeftConf conf,
      HeapBudget budget,
      int cores,
      Fabric fabric,
      boolean heapIsOnDisk,
      Endpoint endpoint,
      Driver driver) {
    this.fabric = fabric;
    this.budget = budget;
    this.driver = driver;
    this.teamTimeout = conf.get(Settings.TEAM_TIMEOUT);
    this.messenger = new EndpointMessenger(endpoint);
    this.teams = new Teams(fabric, messenger);
    this.leases = new Leases(fabric, messenger);
    Consumer<Fallback> fallbacks = driver.fallbacks();
    SparkDisk disk = new SparkDisk(env, fallbacks);
    FirstTier device =
        conf.wantsDeviceMemory() ? new DeviceTier(fabric, fallbacks) : FirstTier.NONE;
    this.memory =
        SharedMemory.of(
            fabric, leases, request -> driver.rpc().ask(new DriverProtocol.Share(request)));
    this.values = new LocalValues(env, fabric, leases, messenger, tasks, driver.rpc());
    this.batches = new Batches(memory, tasks::scope);
    batches.spillTo(new SpillableObjects(fabric, leases, disk));
    batches.listDeviceSharesIn(values);
    batches.handleCounts().follow(tasks);
    this.exchanged = new ExchangedBatches(batches, leases, fabric.self().rank(), fallbacks);
    this.shuffles =
        new ShuffleService(
            env,
            fabric,
            // Output on a device has its index in the heap.
            new ShuffleService.Room(
                device,
                budget.hasOwnMemory() || conf.wantsDeviceMemory(),
                budget.executorsMayHaveMemory() || conf.wantsDeviceMemory(),
                cores,
                budget::cacheRoom),
            leases,
            endpoint,
            fallbacks);

    fabric.onUpkeep(this::collectLeftoversIfIdle);
    fabric.onUpkeep(new StateSender(fabric, driver.rpc()));
    fabric.heap().addEvictor(Heap.Cost.SHUFFLE_SPILL, () -> spillShuffleOutput(Tier.HOST));
    fabric.addDeviceEvictor(Heap.Cost.SHUFFLE_SPILL, () -> spillShuffleOutput(Tier.DEVICE));
    this.broadcasts =
        new BroadcastStore(env, memory, budget.hasOwnMemory(), device, driver.rpc(), fallbacks);
    this.python =
        SparkApplication.start(
            memory,
            new SparkApplication.Jobs(
                tasks,
                batches,
                exchanged,
                values,
                driver.rpc(),
                timeout -> joinTeam(timeout.orElse(teamTimeout))),
            new PythonBroadcasts(
                memory, broadcasts, budget.hasOwnMemory() || heapIsOnDisk, fallbacks),
            fallbacks);
    ValueCache cache = new ValueCache(env);
    batches.makeCurrent();
    Services.add(
        exchanged,
        shuffles,
        new TableClient(driver.rpc(), tasks),
        new TableBlockStore(
            fabric,
            batches,
            block -> env.blockManager().blockInfoManager().get(block).isDefined(),
            fallbacks),
        broadcasts,
        cache,
        new OpenTables(broadcasts, cache));
  }

  static WeftRuntime start(SparkEnv env, WeftConf conf, Place place, Driver driver) {
    Rank rank = new Rank(env.executorId());
    int processors = Runtime.getRuntime().availableProcessors();
    int cores = Math.min(processors, place.cores().orElse(processors));
    HeapBudget budget =
        new HeapBudget(
            conf,
            new HeapBudget.Jvm(
                isDriver(env.executorId()),
                Runtime.getRuntime().maxMemory(),
                (double) cores / processors,
                SparkDisk.foldersInMemory(env)),
            new SystemMemory(Path.of("/")));
    Endpoint endpoint = new Endpoint(conf.spark(), env.securityManager(), place.address(), cores);
    Transports transports =
        new Transports(
            conf,
            endpoint,
            rank,
            place,
            driver,
            budget.hasOwnMemory() ? Optional.empty() : SparkDisk.folderOnDisk(env));
    MemoryBudget limits =
        transports.heapIsOnDisk() ? budget.inFiles(Runtime.getRuntime().maxMemory()) : budget;
    Fabric fabric =
        Fabric.join(rank, transports.started(), limits, driver.directory(), Fabric.Upkeep.DEFAULT);
    List<Fallback> forbidden = transports.forbidden();
    if (isDriver(rank.name()) && !forbidden.isEmpty()) {
      fabric.close();
      throw Fallback.forbidden(forbidden);
    }
    WeftRuntime runtime =
        new WeftRuntime(
            env, conf, budget, cores, fabric, transports.heapIsOnDisk(), endpoint, driver);
    Services.add(runtime);
    if (!forbidden.isEmpty()) {
      Services.add(new Services.Refusal(() -> Fallback.forbidden(forbidden)));
    }
    LOG.info(
        "Weft started with a heap of up to {}{} and the transports {}",
        Sizes.format(limits.limit()),
        budget.hasOwnMemory() ? "" : " for the API, files for shuffles,",
        transports.started().stream().map(Transport::name).toList());
    return runtime;
  }

  static boolean isDriver(String executorId) {
    return executorId.equals("driver");
  }

  public static Optional<WeftRuntime> current() {
    return Services.find(WeftRuntime.class);
  }

  public static WeftRuntime require() {
    return Services.get(WeftRuntime.class);
  }

  public Fabric fabric() {
    return fabric;
  }

  /** Harmless for an unknown shuffle. */
  public void removeShuffle(int shuffleId) {
    shuffles.remove(shuffleId);
    exchanged.remove(shuffleId);
  }

  public Leases leases() {
    return leases;
  }

  public LocalValues values() {
    return values;
  }

  SharedMemory memory() {
    return memory;
  }

  BroadcastStore broadcasts() {
    return broadcasts;
  }

  Messenger messenger() {
    return messenger;
  }

  public Duration teamTimeout() {
    return teamTimeout;
  }

  /** The calling task's next. */
  public Team joinTeam(Duration timeout) {
    if (timeout.isNegative() || timeout.isZero()) {
      throw new IllegalArgumentException("a team's time-out must be positive, not " + timeout);
    }
    if (!(TaskContext.get() instanceof BarrierTaskContext task)) {
      throw new IllegalStateException(
          "Weft.team() works only in a task of a barrier stage, as made by Weft.mapInTeam or rdd.barrier()");
    }
    return joinTeam(task, timeout, task::killTaskIfInterrupted);
  }

  /** The end of the task closes the team, unless the caller has. */
  public Team joinTeam(TaskContext task, Duration timeout, Runnable checkCancelled) {
    Scope scope = tasks.scope();
    Rendezvous rendezvous =
        TeamCoordinator.rendezvous(driver.rpc(), task, tasks.nextTeamNumber(task));
    TeamMember team =
        teams.join(
            new Invitation(
                task.partitionId(), task.numPartitions(), rendezvous, timeout, checkCancelled));
    scope.onEnd(team, team::closeAfterTask);
    // Earlier than that, and where an exception fails the task: a put may have failed unnoticed.
    task.addTaskCompletionListener(
        (TaskCompletionListener)
            ended -> {
              if (!ended.isFailed()) {
                team.closeAfterTask();
              }
            });
    return team;
  }

  public RunningTasks tasks() {
    return tasks;
  }

  @Override
  public void close() {
    Services.clear();
    python.ifPresent(SparkApplication::stop);
    batches.close();
    fabric.close();
  }

  private void collectLeftoversIfIdle() {
    if (tasks.hasBeenIdleFor(IDLE_BEFORE_COLLECTING)) {
      Leftovers.collectAtLeisure();
    }
  }

  private boolean spillShuffleOutput(Tier tier) {
    Optional<Spill> spilled = shuffles.spillColdest(tier);
    if (spilled.isPresent()) {
      driver
          .rpc()
          .tell(new DriverProtocol.Spilled(spilled.get().shuffleId(), spilled.get().bytes()));
      driver.fallbacks().accept(whySpilled(tier));
    }
    return spilled.isPresent();
  }

  private Fallback whySpilled(Tier tier) {
    Rank self = fabric.self().rank();
    return tier == Tier.HOST && budget.shortfall() > 0
        ? new Fallback(
            "some shuffle output",
            "it spills to disk, since the host or container of executor "
                + self
                + " has run short of memory",
            budget.remedy(HeapFullException.Limit.HEADROOM))
        : new Fallback(
            "some shuffle output",
            "it spills to disk, to make room for the job's own data on executor " + self,
            "raise " + (tier == Tier.HOST ? Settings.HEAP_SIZE : Settings.DEVICE_SIZE).key());
  }
}
