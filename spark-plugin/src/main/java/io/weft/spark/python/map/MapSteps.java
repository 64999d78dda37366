package io.weft.spark.python.map;

import static java.util.Objects.requireNonNull;

import io.weft.arrow.share.Batches;
import io.weft.spark.batches.Iterators;
import io.weft.spark.python.plan.Step;
import io.weft.spark.python.plan.StepNode;
import io.weft.spark.shim.ArrowSchemas;
import io.weft.spark.shim.SparkShim;
import io.weft.spark.table.RowFiller;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.arrow.vector.types.pojo.Schema;
import org.apache.spark.TaskContext;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.GenericInternalRow;
import org.apache.spark.sql.catalyst.expressions.UnsafeProjection;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.StructField;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.unsafe.types.UTF8String;

/**
 * The plan nodes on either side of Spark's own {@code mapInArrow}, which starts and minds the
 * Python worker, and carries only the name of a {@link MapInArrowTask}.
 */
public final class MapSteps {
  private static final StructType NAME = new StructType().add("task", DataTypes.StringType);

  /** Spark computes a partition of both nodes in one thread, with no other such task in between. */
  private static final ThreadLocal<MapInArrowTask> BEGUN = new ThreadLocal<>();

  private record Begin(StructType schema, String timeZone, boolean largeTypes, int mostRows)
      implements Step {
    @Override
    public String name() {
      return "WeftArrowToPython";
    }

    @Override
    public scala.collection.Iterator<InternalRow> run(scala.collection.Iterator<InternalRow> rows) {
      Batches.current();
      Schema arrowSchema = arrowSchema();
      MapInArrowTask mapTask =
          MapInArrowTask.open(
              TaskContext.get(),
              () -> rows.hasNext() ? Optional.of(fill(rows, arrowSchema)) : Optional.empty());
      BEGUN.set(mapTask);
      InternalRow name = new GenericInternalRow(new Object[] {UTF8String.fromString(mapTask.name)});
      return Iterators.toScala(
          List.<InternalRow>of(UnsafeProjection.create(NAME).apply(name)).iterator());
    }

    Schema arrowSchema() {
      return ArrowSchemas.of(schema, timeZone, /* uniqueNames= */ false, largeTypes);
    }

    private VectorSchemaRoot fill(scala.collection.Iterator<InternalRow> rows, Schema arrowSchema) {
      VectorSchemaRoot root = VectorSchemaRoot.create(arrowSchema, Batches.current().scratch());
      try {
        new RowFiller(rows, schema, root, mostRows).fill();
        return root;
      } catch (Throwable e) {
        root.close();
        throw e;
      }
    }
  }

  private record End(StructType schema) implements Step {
    @Override
    public String name() {
      return "WeftArrowFromPython";
    }

    @Override
    public scala.collection.Iterator<InternalRow> run(
        scala.collection.Iterator<InternalRow> worker) {
      MapInArrowTask mapTask = requireNonNull(BEGUN.get());
      BEGUN.remove();
      mapTask.start(worker, schema);
      return Iterators.toScala(new OutputRows(mapTask, schema, TaskContext.get()));
    }
  }

  private MapSteps() {}

  public static Dataset<Row> begin(Dataset<Row> input) {
    var conf = input.sparkSession().conf();
    int mostRows = Integer.parseInt(conf.get("spark.sql.execution.arrow.maxRecordsPerBatch"));
    Begin begin =
        new Begin(
            input.schema(),
            conf.get("spark.sql.session.timeZone"),
            Boolean.parseBoolean(conf.get("spark.sql.execution.arrow.useLargeVarTypes")),
            mostRows > 0 ? mostRows : Integer.MAX_VALUE);
    // A type that Arrow lacks fails here, before any job.
    requireNonNull(begin.arrowSchema());
    return append(input, begin, NAME);
  }

  public static Dataset<Row> end(Dataset<Row> tasks, StructType schema) {
    StructField[] numbered = schema.fields().clone();
    Arrays.setAll(
        numbered,
        i ->
            new StructField(
                "weft#" + i,
                numbered[i].dataType(),
                numbered[i].nullable(),
                numbered[i].metadata()));
    // Spark can tell the sides of a self-join apart by aliases, but not by an unknown node's
    // output.
    return append(tasks, new End(schema), new StructType(numbered)).toDF(schema.fieldNames());
  }

  private static Dataset<Row> append(Dataset<Row> input, Step step, StructType output) {

    return SparkShim.dataFrame(
        input.sparkSession(), StepNode.of(step, output, input.queryExecution().analyzed()));
  }
}
