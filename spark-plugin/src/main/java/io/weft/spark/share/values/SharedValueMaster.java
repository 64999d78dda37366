package io.weft.spark.share.values;

import io.weft.arrow.share.BatchId;
import io.weft.fabric.lease.Leases;
import io.weft.fabric.lease.ObjectId;
import io.weft.fabric.rank.Fabric;
import io.weft.fabric.rank.Messenger;
import io.weft.fabric.rank.PeerLostException;
import io.weft.fabric.rank.Rank;
import io.weft.fabric.rank.Replies;
import io.weft.fabric.rank.Wire;
import io.weft.spark.net.DriverRpc;
import io.weft.spark.report.Details;
import io.weft.spark.runtime.Services;
import io.weft.spark.share.table.TableId;
import io.weft.spark.share.table.TableMaster;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import java.util.function.UnaryOperator;

/** The driver's view of all shared values: it lists, names and releases them. */
public final class SharedValueMaster implements DroppedResults.Sink {
  record FirstShare(Rank rank) implements DriverRpc.Notice {}

  record Measured(ObjectId value, long sharedBytes) implements DriverRpc.Notice {}

  /** For {@link #sharedBytes}: only unpickling a value shows which buffers it keeps. */
  public static final long NOT_OPENED = -1;

  private static final int MOST_MEASURED = 100_000;

  /** No Base64 begins so. */
  private static final String TABLE = "table ";

  private static final int NONE = -1;
  private static final int LONGEST_NAME = 1000;
  private static final int MOST_SUMMARIES = 1000;
  private static final int PATIENCE_SECONDS = 2;

  private final Fabric fabric;
  private final Leases leases;
  private final Messenger messenger;
  private final LocalValues own;
  private final TableMaster tables;

  /** Most applications share nothing, and then nobody is asked. */
  private final Set<Rank> sharers = ConcurrentHashMap.newKeySet();

  private final Map<String, String> idsByName = new ConcurrentHashMap<>();

  /** Of the latest pickled values. Nothing tells the driver when one is released. */
  private final Map<ObjectId, Long> measured =
      Collections.synchronizedMap(
          new LinkedHashMap<>() {
            @Override
            protected boolean removeEldestEntry(Map.Entry<ObjectId, Long> eldest) {
              return size() > MOST_MEASURED;
            }
          });

  public SharedValueMaster(
      Fabric fabric,
      Leases leases,
      Messenger messenger,
      LocalValues own,
      TableMaster tables,
      DriverRpc.Handlers handlers) {
    this.fabric = fabric;
    this.leases = leases;
    this.messenger = messenger;
    this.own = own;
    this.tables = tables;
    handlers.listen(FirstShare.class, notice -> sharers.add(notice.rank()));
    handlers.listen(
        Measured.class, notice -> measured.merge(notice.value(), notice.sharedBytes(), Math::max));
  }

  public static SharedValueMaster get() {
    return Services.onDriver(
        SharedValueMaster.class, "only the driver can name or list shared values");
  }

  /** To be called before the value is made. */
  public static void checkName(String name) {
    if (name.isBlank() || name.length() > LONGEST_NAME) {
      throw new IllegalArgumentException(
          "a name must not be blank, and has at most " + LONGEST_NAME + " characters");
    }
  }

  /** Releases the value that had the name. */
  public void name(String name, BatchId batch) {
    name(name, ListedValue.idOf(batch));
  }

  /** Releases the value that had the name. */
  public void name(String name, TableId table) {
    name(name, idOf(table));
  }

  private void name(String name, String id) {
    Optional.ofNullable(idsByName.put(name, id)).ifPresent(this::release);
  }

  /** The oldest first. */
  public List<ListedValue> list() {
    return list(UnaryOperator.identity());
  }

  /** How much of the value its readers use in place, and do not copy. */
  public long sharedBytes(ListedValue value) {
    return value.isTable()
        ? value.sizeInBytes()
        : measured.getOrDefault(ListedValue.batchOf(value.id()).object(), value.sizeInBytes());
  }

  /** The oldest thousand, without those of a process that is slow to answer. */
  public List<Details.Value> summaries() {
    return list(
            reply ->
                reply
                    .exceptionally(gone -> List.of())
                    .completeOnTimeout(List.of(), PATIENCE_SECONDS, TimeUnit.SECONDS))
        .stream()
        .limit(MOST_SUMMARIES)
        .map(
            value ->
                new Details.Value(
                    value.name(),
                    value.isTable(),
                    value.sizeInBytes(),
                    value.holder(),
                    value.origin()))
        .toList();
  }

  private List<ListedValue> list(UnaryOperator<CompletableFuture<List<ListedValue>>> waiting) {
    List<ListedValue> all = new ArrayList<>();
    LocalValues.Request request = new LocalValues.Request(NONE, NONE, /* wantsList= */ true);
    for (var reply : sharers.stream().map(rank -> waiting.apply(send(rank, request))).toList()) {
      try {
        all.addAll(Replies.await(reply));
      } catch (PeerLostException tookItsValuesAlong) {
        // They cannot be opened either.
      }
    }
    tables.all().forEach((id, table) -> all.add(describe(id, table)));
    Map<String, String> names = new HashMap<>();
    idsByName.forEach((name, id) -> names.put(id, name));
    return all.stream()
        .map(value -> value.named(names.getOrDefault(value.id(), value.name())))
        .sorted(Comparator.comparingLong(ListedValue::sharedAtMillis))
        .toList();
  }

  /** Harmless if it is already released or lost. */
  public void release(String id) {
    idsByName.values().remove(id);
    if (id.startsWith(TABLE)) {
      tables.all().keySet().stream()
          .filter(table -> idOf(table).equals(id))
          .forEach(tables::release);
    } else {
      leases.release(ListedValue.batchOf(id).object());
    }
  }

  public void releaseAll() {
    list().forEach(value -> release(value.id()));
  }

  @Override
  @SuppressWarnings(
      "FutureReturnValueIgnored") // it fails if the values have gone with their process
  public void dropTask(String executorId, long taskAttemptId) {
    Rank rank = new Rank(executorId);
    if (sharers.contains(rank)) {
      send(rank, new LocalValues.Request(taskAttemptId, NONE, /* wantsList= */ false));
    }
  }

  @Override
  @SuppressWarnings("FutureReturnValueIgnored") // as above
  public void dropStage(int stageId) {
    for (Rank rank : sharers) {
      send(rank, new LocalValues.Request(NONE, stageId, /* wantsList= */ false));
    }
  }

  @SuppressWarnings("unchecked")
  private CompletableFuture<List<ListedValue>> send(Rank rank, LocalValues.Request request) {
    if (rank.equals(fabric.self().rank())) {
      return CompletableFuture.completedFuture(own.answer(request));
    }
    try {
      return messenger
          .call(fabric.peer(rank), Messenger.Topic.VALUES, Wire.serialize(request))
          .thenApply(reply -> (List<ListedValue>) Wire.deserialize(reply));
    } catch (PeerLostException e) {
      sharers.remove(rank);
      return CompletableFuture.failedFuture(e);
    }
  }

  private static ListedValue describe(TableId id, TableMaster.Table table) {
    return new ListedValue(
        idOf(id),
        /* isTable= */ true,
        "",
        table.sizeInBytes(),
        "",
        table.origin(),
        table.sharedAtMillis());
  }

  private static String idOf(TableId table) {
    return TABLE + table.application() + "/" + table.rddId();
  }
}
