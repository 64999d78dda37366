package io.weft.spark.table;

import io.weft.spark.net.DriverRpc;
import io.weft.spark.task.RunningTasks;
import java.util.Optional;
import org.apache.spark.TaskContext;

/** What one reader of a table asks the driver. */
final class TableClient {
  private final DriverRpc driver;
  private final RunningTasks tasks;
  private final Optional<Long> reader;

  /** {@code reader} is the task attempt that it reads for, where the thread does not tell. */
  TableClient(DriverRpc driver, RunningTasks tasks, Optional<Long> reader) {
    this.driver = driver;
    this.tasks = tasks;
    this.reader = reader;
  }

  /** Throws if the table was released. */
  PartitionSummary summary(TableId table, int partition) {
    return new PartitionSummary(
        ask(table, partition, /* missing= */ false, Optional.empty()).detail());
  }

  TableMaster.Answer reportMissing(TableId table, int partition, boolean offersCore) {
    return ask(table, partition, /* missing= */ true, offersCore ? waiter() : Optional.empty());
  }

  private Optional<TableMaster.Waiter> waiter() {
    Optional<Long> known =
        Optional.ofNullable(TaskContext.get()).map(TaskContext::taskAttemptId).or(() -> reader);
    return known.or(tasks::latest).map(id -> new TableMaster.Waiter(id, known.isPresent()));
  }

  private TableMaster.Answer ask(
      TableId table, int partition, boolean missing, Optional<TableMaster.Waiter> waiter) {
    TableMaster.Answer answer =
        TableMaster.ask(driver, table, partition, missing, TaskContext.get() != null, waiter);
    if (answer.advice() == TableMaster.Status.RELEASED) {
      throw table.released();
    }
    return answer;
  }
}
