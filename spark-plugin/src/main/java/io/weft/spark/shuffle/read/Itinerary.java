package io.weft.spark.shuffle.read;

import io.weft.fabric.FabricException;
import io.weft.fabric.rank.Peer;
import io.weft.spark.conf.OutputFiles;
import io.weft.spark.shuffle.format.FrameGatherer;
import io.weft.spark.shuffle.format.HeapLocation;
import io.weft.spark.shuffle.format.OutputMovedException;
import io.weft.spark.shuffle.format.WeftShuffleHandle;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.function.BooleanSupplier;
import org.apache.spark.TaskContext;

/** Chooses the way to each of one task's ranges. */
final class Itinerary {
  private final MapOutputClient client;
  private final WeftShuffleHandle<?, ?, ?> handle;
  private final TaskContext context;
  private final ReadMetrics metrics;
  private final List<Runnable> holds;
  private final List<BlockSource> sources = new ArrayList<>();

  /** All in one leg, so that Spark's limits hold for them together. */
  private final List<BlockRequest> inFiles = new ArrayList<>();

  /** What ends each hold on an owner's output is added to {@code holds}. */
  Itinerary(
      MapOutputClient client,
      WeftShuffleHandle<?, ?, ?> handle,
      TaskContext context,
      ReadMetrics metrics,
      List<Runnable> holds) {
    this.holds = holds;
    this.client = client;
    this.handle = handle;
    this.context = context;
    this.metrics = metrics;
  }

  /** For ranges of one owner. Keeps their order, so that one executor reads as stock Spark does. */
  void add(List<BlockRequest> wanted) {
    Peer owner;
    List<MapOutputLocation> places;
    try {
      owner = client.peer(wanted.get(0).rank());
      places = client.locate(owner, handle.shuffleId(), wanted);
    } catch (FabricException e) {
      if (!client.filesMayRemain(wanted.get(0).owner())) {
        throw e;
      }
      addFromFiles(wanted);
      return;
    }
    for (int start = 0, end = 0; start < wanted.size(); start = end) {
      MapOutputLocation.Kind kind = places.get(start).kind();
      while (end < wanted.size() && places.get(end).kind() == kind) {
        end++;
      }
      List<BlockRequest> stretch = wanted.subList(start, end);
      switch (kind) {
        case HEAP -> addFromHeap(owner, stretch, places.subList(start, end));
        case OWNER -> sources.add(served(owner, RemainingBlocks.allOf(stretch)));
        case FILES -> addFromFiles(stretch);
      }
    }
  }

  List<BlockSource> sources() {
    List<BlockSource> all = new ArrayList<>(sources);
    if (!inFiles.isEmpty()) {
      all.add(fromFiles(RemainingBlocks.allOf(inFiles)));
    }
    return all;
  }

  private void addFromFiles(List<BlockRequest> wanted) {
    if (handle.isReadInOrder()) {
      // Spark's fetcher brings blocks in any order.
      wanted.forEach(each -> sources.add(fromFiles(RemainingBlocks.allOf(List.of(each)))));
    } else {
      inFiles.addAll(wanted);
    }
  }

  private void addFromHeap(Peer owner, List<BlockRequest> wanted, List<MapOutputLocation> places) {
    if (!client.isSelf(owner) && owner.transport().crossesNetwork()) {
      List<FrameGatherer.Source> sources = new ArrayList<>();
      for (int i = 0; i < wanted.size(); i++) {
        sources.add(new FrameGatherer.Source(wanted.get(i).range(), places.get(i).inHeap()));
      }
      client.detours().refusals(owner);
      addResuming(
          owner,
          new RemoteHeapBlockSource(owner, wanted, client.gatherer(owner, sources), metrics));
      return;
    }
    BooleanSupplier isHeld = hold(owner, places.get(0).inHeap());
    for (int i = 0; i < wanted.size(); i++) {
      addResuming(
          owner, new HeapBlockSource(client, owner, wanted.get(i), places.get(i).inHeap(), isHeld));
    }
  }

  private void addResuming(Peer owner, FailoverBlockSource.Interruptible source) {
    boolean hasFiles = client.policy() == OutputFiles.ALWAYS;
    sources.add(
        new FailoverBlockSource(
            source,
            // If the owner has died, being served fails in its turn.
            rest -> hasFiles ? fromFiles(rest) : served(owner, rest),
            cause -> {
              if (cause instanceof OutputMovedException) {
                client.locateAgain(owner, handle.shuffleId());
              } else if (!hasFiles) {
                client.detours().failedGet(owner, cause);
              }
            }));
  }

  private BooleanSupplier hold(Peer owner, HeapLocation anyOutput) {
    try {
      Optional<Runnable> hold =
          handle.encoding() == WeftShuffleHandle.Encoding.COLUMNS
              ? client.hold(owner, handle.shuffleId(), anyOutput)
              : Optional.empty();
      if (hold.isPresent()) {
        holds.add(hold.get());
        return () -> !context.isCompleted();
      }
    } catch (FabricException e) {
      // Copying needs no lease, and meets the same failure if the owner is lost.
    }
    return () -> false;
  }

  private BlockSource served(Peer owner, RemainingBlocks rest) {
    return new RpcBlockSource(client, owner, handle.shuffleId(), rest, metrics);
  }

  private BlockSource fromFiles(RemainingBlocks rest) {
    return new FileBlockSource(handle, rest, context, metrics);
  }
}
