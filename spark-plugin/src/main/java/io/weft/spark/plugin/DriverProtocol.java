package io.weft.spark.plugin;

import io.weft.fabric.FabricException;
import io.weft.fabric.rank.Changes;
import io.weft.fabric.rank.Directory;
import io.weft.fabric.rank.Member;
import io.weft.fabric.rank.Rank;
import io.weft.fabric.share.SharedObjectDirectory;
import io.weft.spark.net.DriverRpc;
import io.weft.spark.report.Fallback;
import io.weft.spark.report.ProcessState;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Consumer;
import org.apache.spark.api.plugin.PluginContext;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The messages of the plugin itself, and an executor's side of them. */
final class DriverProtocol implements Directory, Consumer<Fallback> {
  record Publish(Member member) implements DriverRpc.Notice {}

  record Find(List<Rank> ranks) implements DriverRpc.Request<List<Member>> {}

  record ChangesSince(long version) implements DriverRpc.Request<Changes> {}

  record SteppedAside(Fallback fallback) implements DriverRpc.Notice {}

  /** The memory settings that a resource profile overrides for its executors. */
  record ProfileSettings(int profileId) implements DriverRpc.Request<Map<String, String>> {}

  record Spilled(int shuffleId, long bytes) implements DriverRpc.Notice {}

  record State(Rank rank, ProcessState state) implements DriverRpc.Notice {}

  record Share(SharedObjectDirectory.Request request)
      implements DriverRpc.Request<SharedObjectDirectory.Reply> {}

  private static final Logger LOG = LoggerFactory.getLogger(DriverProtocol.class);

  private final DriverRpc driver;
  private final Set<String> toldKinds = ConcurrentHashMap.newKeySet();

  DriverProtocol(DriverRpc driver) {
    this.driver = driver;
  }

  static DriverRpc connect(PluginContext context) {
    return DriverRpc.over(
        message -> {
          try {
            return (byte[]) context.ask(message);
          } catch (Exception e) {
            if (e instanceof InterruptedException) {
              Thread.currentThread().interrupt();
            }
            throw new FabricException("cannot reach the driver: " + e, e);
          }
        });
  }

  static void serve(Directory directory, DriverRpc.Handlers handlers) {
    handlers.listen(Publish.class, notice -> directory.publish(notice.member()));
    handlers.register(Find.class, request -> directory.find(request.ranks()));
    handlers.register(ChangesSince.class, request -> directory.changesSince(request.version()));
  }

  @Override
  public void publish(Member member) {
    driver.tell(new Publish(member));
  }

  @Override
  public void leave(Rank rank) {
    // The driver hears it from Spark, also after a crash. Asking would only hold up an executor
    // whose driver has gone first.
  }

  @Override
  public List<Member> find(Collection<Rank> ranks) {
    return driver.ask(new Find(List.copyOf(ranks)));
  }

  @Override
  public Changes changesSince(long version) {
    return driver.ask(new ChangesSince(version));
  }

  @Override
  public void accept(Fallback fallback) {
    try {
      if (toldKinds.add(fallback.kind())) {
        driver.tell(new SteppedAside(fallback));
      }
    } catch (FabricException e) {
      toldKinds.remove(fallback.kind());
      LOG.warn("{}", fallback);
    }
  }
}
