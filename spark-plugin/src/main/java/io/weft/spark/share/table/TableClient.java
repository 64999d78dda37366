package io.weft.spark.share.table;

import io.weft.spark.net.DriverRpc;
import io.weft.spark.share.task.RunningTasks;
import java.util.Optional;
import org.apache.spark.TaskContext;

/**
 * What this process's readers of tables ask the driver. Each call throws if the table was released.
 */
public record TableClient(DriverRpc driver, RunningTasks tasks) {
  PartitionSummary summary(TableId table, int partition) {
    return (PartitionSummary) ask(table, new TableMaster.Summarize(table, partition)).detail();
  }

  TableMaster.Reply reportMissing(
      TableId table, int partition, Optional<TableMaster.Waiter> waiter) {
    return ask(
        table,
        new TableMaster.Missing(table, partition, TaskContext.get() != null, waiter.orElse(null)));
  }

  /** {@code reader} is the task attempt that waits, where the thread does not tell. */
  Optional<TableMaster.Waiter> waiter(Optional<Long> reader) {
    Optional<Long> known =
        Optional.ofNullable(TaskContext.get()).map(TaskContext::taskAttemptId).or(() -> reader);
    return known.or(tasks::latest).map(id -> new TableMaster.Waiter(id, known.isPresent()));
  }

  private TableMaster.Reply ask(TableId table, DriverRpc.Request<TableMaster.Reply> request) {
    TableMaster.Reply reply = driver.ask(request);
    if (reply.status() == TableMaster.Status.RELEASED) {
      throw table.released();
    }
    return reply;
  }
}
