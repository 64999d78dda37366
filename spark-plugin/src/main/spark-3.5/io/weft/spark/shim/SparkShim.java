package io.weft.spark.shim;

import org.apache.spark.Aggregator;
import org.apache.spark.Partitioner;
import org.apache.spark.SecurityManager;
import org.apache.spark.SparkConf;
import org.apache.spark.TaskContext;
import org.apache.spark.network.netty.SparkTransportConf;
import org.apache.spark.network.util.TransportConf;
import org.apache.spark.scheduler.MapStatus;
import org.apache.spark.scheduler.MapStatus$;
import org.apache.spark.serializer.Serializer;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Dataset$;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.catalyst.expressions.SpecializedGetters;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;
import org.apache.spark.storage.BlockManagerId;
import org.apache.spark.util.collection.ExternalSorter;
import scala.Option;
import scala.math.Ordering;

/** The signatures and start-up order of Spark 3.5. */
public final class SparkShim {
  public static final String SERIES = "3.5";

  /** Whether a plugin runs early enough to choose the shuffle manager. */
  public static final boolean PLUGINS_PRECEDE_SHUFFLE_MANAGER = false;

  /** Whether a plugin runs early enough to change what executors request. */
  public static final boolean PLUGINS_PRECEDE_RESOURCE_PROFILE = false;

  private SparkShim() {}

  public static TransportConf shuffleTransportConf(
      SparkConf conf, int cores, SecurityManager security) {
    return SparkTransportConf.fromSparkConf(conf, "shuffle", cores, Option.empty());
  }

  /** A variant's value and metadata. */
  @SuppressWarnings("DoNotCallSuggester") // no column has the type
  public static Object[] variantParts(SpecializedGetters source, int ordinal) {
    throw new UnsupportedOperationException("Spark 3.5 has no variants");
  }

  public static Dataset<Row> dataFrame(SparkSession session, LogicalPlan plan) {
    return Dataset$.MODULE$.ofRows(session, plan);
  }

  public static MapStatus mapStatus(
      BlockManagerId location, long[] sizes, long mapId, RowChecksums checksums) {
    return MapStatus$.MODULE$.apply(location, sizes, mapId);
  }

  public static <K, V, C> ExternalSorter<K, V, C> sorter(
      TaskContext context,
      Option<Aggregator<K, V, C>> aggregator,
      Option<Partitioner> partitioner,
      Option<Ordering<K>> ordering,
      Serializer serializer,
      RowChecksums checksums) {
    return new ExternalSorter<>(context, aggregator, partitioner, ordering, serializer);
  }
}
