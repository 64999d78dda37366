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
  private final Owners owners;
  private final WeftShuffleHandle<?, ?, ?> handle;
  private final TaskContext context;
  private final ReadMetrics metrics;
  private final List<Runnable> holds;
  private final List<Leg> legs = new ArrayList<>();

  /** All in one leg, so that Spark's limits hold for them together. */
  private final List<Wanted> inFiles = new ArrayList<>();

  /** What ends each hold on an owner's output is added to {@code holds}. */
  Itinerary(
      Owners owners,
      WeftShuffleHandle<?, ?, ?> handle,
      TaskContext context,
      ReadMetrics metrics,
      List<Runnable> holds) {
    this.holds = holds;
    this.owners = owners;
    this.handle = handle;
    this.context = context;
    this.metrics = metrics;
  }

  /** For ranges of one owner. Keeps their order, so that one executor reads as stock Spark does. */
  void add(List<Wanted> wanted) {
    Peer owner;
    List<Whereabouts> places;
    try {
      owner = owners.peer(wanted.get(0).rank());
      places = owners.locate(owner, handle.shuffleId(), wanted);
    } catch (FabricException e) {
      if (!owners.filesMayRemain(wanted.get(0).owner())) {
        throw e;
      }
      addFromFiles(wanted);
      return;
    }
    for (int start = 0, end = 0; start < wanted.size(); start = end) {
      Whereabouts.Kind kind = places.get(start).kind();
      while (end < wanted.size() && places.get(end).kind() == kind) {
        end++;
      }
      List<Wanted> stretch = wanted.subList(start, end);
      switch (kind) {
        case HEAP -> addFromHeap(owner, stretch, places.subList(start, end));
        case OWNER -> legs.add(served(owner, Rest.allOf(stretch)));
        case FILES -> addFromFiles(stretch);
      }
    }
  }

  List<Leg> legs() {
    List<Leg> all = new ArrayList<>(legs);
    if (!inFiles.isEmpty()) {
      all.add(fromFiles(Rest.allOf(inFiles)));
    }
    return all;
  }

  private void addFromFiles(List<Wanted> wanted) {
    if (handle.isReadInOrder()) {
      // Spark's fetcher brings blocks in any order.
      wanted.forEach(each -> legs.add(fromFiles(Rest.allOf(List.of(each)))));
    } else {
      inFiles.addAll(wanted);
    }
  }

  private void addFromHeap(Peer owner, List<Wanted> wanted, List<Whereabouts> places) {
    if (!owners.isSelf(owner) && owner.transport().crossesNetwork()) {
      List<FrameGatherer.Source> sources = new ArrayList<>();
      for (int i = 0; i < wanted.size(); i++) {
        sources.add(new FrameGatherer.Source(wanted.get(i).range(), places.get(i).inHeap()));
      }
      owners.detours().refusals(owner);
      addResuming(owner, new GatheredLeg(owner, wanted, owners.gatherer(owner, sources), metrics));
      return;
    }
    BooleanSupplier isHeld = hold(owner, places.get(0).inHeap());
    for (int i = 0; i < wanted.size(); i++) {
      addResuming(
          owner, new DirectLeg(owners, owner, wanted.get(i), places.get(i).inHeap(), isHeld));
    }
  }

  private void addResuming(Peer owner, ResumingLeg.Interruptible leg) {
    boolean hasFiles = owners.policy() == OutputFiles.ALWAYS;
    legs.add(
        new ResumingLeg(
            leg,
            // If the owner has died, being served fails in its turn.
            rest -> hasFiles ? fromFiles(rest) : served(owner, rest),
            cause -> {
              if (cause instanceof OutputMovedException) {
                owners.locateAgain(owner, handle.shuffleId());
              } else if (!hasFiles) {
                owners.detours().failedGet(owner, cause);
              }
            }));
  }

  private BooleanSupplier hold(Peer owner, HeapLocation anyOutput) {
    try {
      Optional<Runnable> hold =
          handle.encoding() == WeftShuffleHandle.Encoding.COLUMNS
              ? owners.hold(owner, handle.shuffleId(), anyOutput)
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

  private Leg served(Peer owner, Rest rest) {
    return new ServedLeg(owners, owner, handle.shuffleId(), rest, metrics);
  }

  private Leg fromFiles(Rest rest) {
    return new FileLeg(handle, rest, context, metrics);
  }
}
