package io.weft.spark.share.table;

import static org.assertj.core.api.Assertions.assertThat;

import io.weft.spark.net.DriverRpc;
import io.weft.spark.share.table.TableMaster.Status;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.Queue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import java.util.stream.Stream;
import org.apache.spark.scheduler.SparkListenerExecutorRemoved;
import org.junit.jupiter.api.Test;

class TableMasterTest implements TableMaster.Recomputation {
  private final Queue<Runnable> background = new ArrayDeque<>();
  private final List<String> calls = new ArrayList<>();
  private final DriverRpc.Handlers driver = new DriverRpc.Handlers();
  private final TableMaster master = new TableMaster(this, background::add, driver);
  private final TableId table =
      master.add(1, new TableMaster.Table(null, null, null, List.of(), "", 0));
  private Optional<byte[]> lineage = Optional.empty();
  private CompletableFuture<Void> job;

  @Override
  public Optional<byte[]> lineage(TableMaster.Table unused, int partition) {
    calls.add("lineage");
    return lineage;
  }

  @Override
  public Future<Void> repair(TableMaster.Table unused) {
    calls.add("repair");
    job = new CompletableFuture<>();
    return job;
  }

  @Override
  public void hurry(Future<Void> repair, TableMaster.Waiter waiter) {}

  @Override
  public boolean needsRepair(TableMaster.Table unused, SparkListenerExecutorRemoved event) {
    return true;
  }

  @Override
  public void unpersist(TableMaster.Table unused) {}

  private Status poll() {
    int before = calls.size();
    Status status = driver.ask(new TableMaster.Missing(table, 0, true, null)).status();
    assertThat(calls).as("slow work on the RPC thread").hasSize(before);
    runBackground();
    return status;
  }

  private void runBackground() {
    while (!background.isEmpty()) {
      background.remove().run();
    }
  }

  @Test
  void aLineageIsPreparedInTheBackgroundAndAgainIfItsReplyWasLost() {
    lineage = Optional.of(new byte[1]);

    assertThat(List.of(poll(), poll(), poll(), poll()))
        .containsExactly(Status.WAIT, Status.COMPUTE, Status.WAIT, Status.COMPUTE);
    assertThat(calls).containsOnly("lineage");
  }

  @Test
  void aLineageThatCannotBeSentIsTriedOnceAndOneJobServesAllPolls() {
    assertThat(Stream.generate(this::poll).limit(10)).containsOnly(Status.WAIT);

    assertThat(calls).containsExactly("lineage", "repair");
  }

  @Test
  void aFailedRepairIsToldOnceAndThenTriedAgain() {
    master.onExecutorRemoved(new SparkListenerExecutorRemoved(0, "1", "lost"));
    poll();
    job.completeExceptionally(new IllegalStateException("planned"));

    assertThat(List.of(poll(), poll())).containsExactly(Status.FAILED, Status.WAIT);
    assertThat(calls).containsExactly("repair", "lineage", "repair");
  }

  @Test
  void aReleaseDuringARepairCancelsIt() {
    poll();
    poll();

    master.release(table);

    assertThat(poll()).isEqualTo(Status.RELEASED);
    assertThat(job).isCancelled();
  }
}
