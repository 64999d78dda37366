package io.weft.spark.table;

import io.weft.spark.net.DriverLine;
import io.weft.spark.table.store.PartitionSummary;
import io.weft.spark.table.store.TableDesk;
import io.weft.spark.table.store.TableId;
import io.weft.spark.task.RunningTasks;
import java.util.Optional;
import org.apache.spark.TaskContext;

/** What one reader of a table asks the driver. */
final class TableClient {
  private final DriverLine driver;
  private final RunningTasks tasks;
  private final Optional<Long> reader;

  /** {@code reader} is the task attempt that it reads for, where the thread does not tell. */
  TableClient(DriverLine driver, RunningTasks tasks, Optional<Long> reader) {
    this.driver = driver;
    this.tasks = tasks;
    this.reader = reader;
  }

  /** Throws if the table was released. */
  PartitionSummary summary(TableId table, int partition) {
    return new PartitionSummary(
        ask(table, partition, /* missing= */ false, Optional.empty()).detail());
  }

  TableDesk.Answer reportMissing(TableId table, int partition, boolean offersCore) {
    return ask(table, partition, /* missing= */ true, offersCore ? waiter() : Optional.empty());
  }

  private Optional<TableDesk.Waiter> waiter() {
    Optional<Long> known =
        Optional.ofNullable(TaskContext.get()).map(TaskContext::taskAttemptId).or(() -> reader);
    return known.or(tasks::latest).map(id -> new TableDesk.Waiter(id, known.isPresent()));
  }

  private TableDesk.Answer ask(
      TableId table, int partition, boolean missing, Optional<TableDesk.Waiter> waiter) {
    TableDesk.Answer answer =
        TableDesk.ask(driver, table, partition, missing, TaskContext.get() != null, waiter);
    if (answer.advice() == TableDesk.Advice.RELEASED) {
      throw table.released();
    }
    return answer;
  }
}
