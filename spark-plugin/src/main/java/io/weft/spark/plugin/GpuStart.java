package io.weft.spark.plugin;

import io.weft.fabric.rank.Rank;
import io.weft.fabric.transport.Transport;
import io.weft.fabric.transport.UnreachableException;
import io.weft.fabric.transport.gpu.GpuTransport;
import io.weft.spark.conf.Settings;
import io.weft.spark.conf.SqlAccelerator;
import io.weft.spark.conf.WeftConf;
import io.weft.spark.report.Fallback;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import java.util.function.Consumer;
import org.apache.spark.TaskContext;

/** Starts {@code cuda} or {@code hip} on the GPUs that Spark gave this process. */
final class GpuStart implements GpuTransport.Trouble {
  private static final String GPU = "gpu";

  private final WeftConf conf;
  private final WeftRuntime.Place place;
  private final Rank rank;
  private final Consumer<Fallback> fallbacks;
  private final List<String> assigned;

  GpuStart(WeftConf conf, WeftRuntime.Place place, Rank rank, Consumer<Fallback> fallbacks) {
    this.conf = conf;
    this.place = place;
    this.rank = rank;
    this.fallbacks = fallbacks;
    this.assigned =
        Optional.ofNullable(place.resources().get(GPU))
            .map(gpus -> List.of(gpus.addresses()))
            .orElse(List.of());
  }

  /** Where Spark schedules GPUs, a process takes only those that it was given. */
  boolean isAllowed() {
    return !assigned.isEmpty()
        || place.isLocal()
        || conf.spark().getAllWithPrefix("spark.executor.resource." + GPU + ".").length == 0;
  }

  boolean isExpected() {
    return place.isLocal() || !WeftRuntime.isDriver(rank.name()) || !assigned.isEmpty();
  }

  Transport start(String name) throws UnreachableException {
    GpuTransport transport =
        GpuTransport.start(
            name,
            conf.libraries(),
            new GpuTransport.Options(
                new GpuTransport.Assignment(assigned, GpuStart::ofCurrentTask),
                conf.find(Settings.DEVICE_SIZE),
                conf.heapDirectory(),
                conf.docaNics(),
                this));
    if (assigned.isEmpty() && !WeftRuntime.isDriver(rank.name()) && transport.visibleCount() > 1) {
      transport.close();
      throw new UnreachableException(
          "Spark gave it none of the "
              + transport.visibleCount()
              + " GPUs that it sees, and they may be another application's; set spark.executor.resource.gpu.amount, or let it see only one");
    }
    if (isExpected() && SqlAccelerator.rapidsFillsTheGpu(conf.spark())) {
      fallbacks.accept(
          new Fallback(
              "most device memory",
              "RAPIDS takes all but 640 MiB of each GPU, and shuffles get a quarter of that",
              SqlAccelerator.ROOM_BESIDE_RAPIDS));
    }
    return transport;
  }

  private static Optional<String> ofCurrentTask() {
    return Optional.ofNullable(TaskContext.get())
        .map(task -> task.resourcesJMap().get(GPU))
        .flatMap(gpus -> Arrays.stream(gpus.addresses()).findFirst());
  }

  @Override
  public void report(String backEnd, String reason) {
    Fallback fallback =
        new Fallback(
            backEnd.equals(GpuTransport.DOCA) ? "copies by DOCA" : "the transport " + backEnd,
            "it does not work in process " + rank + ": " + reason,
            GpuTransport.remedy(backEnd));
    fallbacks.accept(fallback);
    if (conf.get(Settings.STRICT)) {
      throw Fallback.forbidden(List.of(fallback));
    }
  }

  @Override
  public void cannotOpen(String backEnd, String reason) {
    fallbacks.accept(
        new Fallback(
            "some copies over " + backEnd,
            "they go through the host and a socket, since process "
                + rank
                + " cannot open a neighbour's device memory: "
                + reason,
            "point "
                + Settings.HEAP_DIRECTORY.key()
                + " at a folder that the containers of a host share, run them as one user, and use GPUs that reach each other; IPC handles also need one PID namespace"));
  }
}
