package io.weft.spark.shim;

import org.apache.spark.TaskContext;
import org.apache.spark.resource.ResourceProfile;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.execution.python.MapInBatchExec;
import org.apache.spark.sql.internal.SQLConf;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.vectorized.ColumnarBatch;
import scala.Option;
import scala.collection.Iterator;
import scala.collection.immutable.Seq;

/** For the releases whose Python runners Weft does not know. Their functions stay Spark's. */
public final class PythonRunners {
  /** Whether this release's runners are those that Weft was compiled against. */
  public static final boolean ARE_KNOWN = false;

  private PythonRunners() {}

  public static boolean suit(SQLConf session) {
    return true;
  }

  public static Option<ResourceProfile> profileOf(MapInBatchExec node) {
    return node.profile();
  }

  @SuppressWarnings("DoNotCallSuggester") // no plan has a node that would
  public static Iterator<ColumnarBatch> run(
      PythonCall call,
      Iterator<Iterator<InternalRow>> groups,
      BatchFiller filler,
      TaskContext task) {
    throw new UnsupportedOperationException("Weft does not know this Spark's Python runners");
  }

  public static void requireTypes(PythonCall call, Seq<DataType> wanted, Seq<DataType> found) {}
}
