package io.weft.spark.share.values;

import io.weft.arrow.share.BatchId;
import io.weft.arrow.share.Batches;
import io.weft.fabric.lease.Leases;
import io.weft.fabric.lease.ObjectId;
import io.weft.fabric.rank.Fabric;
import io.weft.fabric.rank.Messenger;
import io.weft.fabric.rank.Rank;
import io.weft.fabric.rank.Wire;
import io.weft.spark.net.DriverRpc;
import io.weft.spark.share.task.RunningTasks;
import java.io.Serializable;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import java.util.regex.Pattern;
import org.apache.commons.lang3.StringUtils;
import org.apache.spark.SparkEnv;
import org.apache.spark.storage.BlockId;
import org.apache.spark.storage.BlockInfoManager;

/** The batches and Python values that jobs have shared in this process. */
public final class LocalValues implements Batches.Listing {
  /** Releases what that task attempt and that stage have shared, and lists the rest if asked to. */
  record Request(long droppedTask, int droppedStage, boolean wantsList) implements Serializable {}

  private static final int LONGEST_ORIGIN = 500;
  private static final Pattern API =
      Pattern.compile("io\\.weft\\.(spark\\.Weft|arrow\\.DeviceBatch)");

  /** {@code cachedIn} are the blocks that its task was computing, which may hold its handle. */
  private record Entry(
      ListedValue value, Optional<RunningTasks.Running> task, List<BlockId> cachedIn) {}

  private final SparkEnv env;
  private final Rank rank;
  private final Leases leases;
  private final RunningTasks tasks;
  private final DriverRpc driver;
  private final Map<ObjectId, Entry> entries = new ConcurrentHashMap<>();
  private final ExecutorPin pin;
  private volatile boolean knownToDriver;

  public LocalValues(
      SparkEnv env,
      Fabric fabric,
      Leases leases,
      Messenger messenger,
      RunningTasks tasks,
      DriverRpc driver) {
    this.env = env;
    this.rank = fabric.self().rank();
    this.leases = leases;
    this.tasks = tasks;
    this.driver = driver;
    messenger.serve(
        Messenger.Topic.VALUES,
        request -> Wire.serialize(answer((Request) Wire.deserialize(request))));
    fabric.onUpkeep(this::forgetReleased);
    this.pin = new ExecutorPin(env);
    fabric.onUpkeep(this::updatePin);
  }

  /** The place in the job that called Weft's API. */
  public static String callSite() {
    return StackWalker.getInstance()
        .walk(
            frames ->
                frames
                    .dropWhile(frame -> !API.matcher(frame.getClassName()).matches())
                    .dropWhile(
                        frame ->
                            API.matcher(frame.getClassName()).matches()
                                || frame.getClassName().startsWith("java."))
                    .findFirst())
        .map(frame -> frame.getFileName() + ":" + frame.getLineNumber())
        .orElse("");
  }

  /** For a batch that the calling thread has shared. */
  @Override
  public void add(BatchId id) {
    add(id, "", callSite(), tasks.current());
  }

  /** {@code key} is that of {@code get_or_create}, or else empty. */
  public void add(BatchId id, String key, String callSite, Optional<RunningTasks.Running> task) {
    String origin =
        StringUtils.abbreviateMiddle(callSite, "...", LONGEST_ORIGIN)
            + task.map(own -> ", in task " + own.attemptId() + " of stage " + own.stageId())
                .orElse("");
    entries.put(
        id.object(),
        new Entry(
            ListedValue.of(id, origin, System.currentTimeMillis()).named(key),
            task,
            task.map(this::blocksBeingWritten).orElse(List.of())));
    task.ifPresent(own -> own.scope().onFailure(id.object(), () -> drop(id.object())));
    updatePin();
    if (!knownToDriver) {
      driver.tell(new SharedValueMaster.FirstShare(rank));
      knownToDriver = true;
    }
  }

  /** How much of a pickled value stays on shared pages once it is opened. */
  public void noteSharedBytes(BatchId id, long bytes) {
    driver.tell(new SharedValueMaster.Measured(id.object(), bytes));
  }

  List<ListedValue> answer(Request request) {
    entries.forEach(
        (object, entry) ->
            entry
                .task()
                .filter(
                    task ->
                        task.attemptId() == request.droppedTask()
                            || task.stageId() == request.droppedStage())
                .ifPresent(task -> drop(object)));
    forgetReleased();
    return request.wantsList() ? entries.values().stream().map(Entry::value).toList() : List.of();
  }

  /** A cached block outlives the task that computed it, however that ends. */
  private void drop(ObjectId object) {
    Entry entry = entries.get(object);
    BlockInfoManager blocks = env.blockManager().blockInfoManager();
    if (entry == null
        || entry.cachedIn().stream().noneMatch(block -> blocks.get(block).isDefined())) {
      leases.release(object);
    }
  }

  private List<BlockId> blocksBeingWritten(RunningTasks.Running task) {
    List<BlockId> blocks = new ArrayList<>();
    env.blockManager()
        .blockInfoManager()
        .entries()
        .filter(block -> block._1().isRDD() && block._2().writerTask() == task.attemptId())
        .foreach(block -> blocks.add(block._1()));
    return blocks;
  }

  private void forgetReleased() {
    entries.keySet().removeIf(object -> !leases.isPublished(object));
  }

  /** A value that no task shared is one of {@code get_or_create}, which can be made again. */
  private void updatePin() {
    pin.update(() -> entries.values().stream().anyMatch(entry -> entry.task().isPresent()));
  }
}
