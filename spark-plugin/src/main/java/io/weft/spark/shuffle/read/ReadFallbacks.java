package io.weft.spark.shuffle.read;

import io.weft.fabric.FabricException;
import io.weft.fabric.rank.Peer;
import io.weft.fabric.rank.Rank;
import io.weft.fabric.rank.Route;
import io.weft.fabric.transport.Hosts;
import io.weft.fabric.transport.Transport;
import io.weft.spark.conf.Settings;
import io.weft.spark.report.Fallback;
import java.util.function.Consumer;
import java.util.function.UnaryOperator;

/** Tells of reads that take a slower way than they could. */
public final class ReadFallbacks {
  private static final String SHARE_MEMORY =
      "point "
          + Settings.HEAP_DIRECTORY.key()
          + " at a tmpfs that the executors of a host share, and run them as one user";

  private final Rank self;
  private final Consumer<Fallback> fallbacks;

  public ReadFallbacks(Rank self, Consumer<Fallback> fallbacks) {
    this.self = self;
    this.fallbacks = fallbacks;
  }

  void failedGet(Peer owner, FabricException cause) {
    Transport transport = owner.transport();
    fallbacks.accept(
        new Fallback(
            "some reads over " + transport.name(),
            "executor %s cannot get from executor %s: %s"
                .formatted(self, owner.rank(), cause.getMessage()),
            transport.crossesNetwork()
                ? "check the network between them"
                : "raise the executors' limits on open files, mappings and address space"));
  }

  /** For frames that are reached more slowly than their owner's host memory. */
  void slowerRoute(Peer owner, Route route) {
    report(
        owner,
        route,
        transport -> "give every executor a device, and have those of a host reach each other");
  }

  /** For the transports that were passed over on the way to {@code owner}. */
  void refusals(Peer owner) {
    report(
        owner,
        new Route(owner.transport(), owner.refusals()),
        transport ->
            transport.equals("shm")
                ? SHARE_MEMORY
                : "run one release of its library on every host, and let them reach each other");
  }

  private void report(Peer owner, Route route, UnaryOperator<String> remedy) {
    route
        .refusals()
        .forEach(
            (transport, refusal) -> {
              // A cluster has several hosts by design.
              if (!refusal.equals(Hosts.ANOTHER_HOST)) {
                fallbacks.accept(
                    new Fallback(
                        "some reads over " + transport,
                        "executor %s reads executor %s over %s, since %s"
                            .formatted(self, owner.rank(), route.transport().name(), refusal),
                        remedy.apply(transport)));
              }
            });
  }
}
