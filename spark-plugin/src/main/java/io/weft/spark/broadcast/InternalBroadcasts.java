package io.weft.spark.broadcast;

import java.util.List;
import java.util.stream.Stream;
import org.apache.spark.util.SerializableConfiguration;
import org.apache.spark.util.SerializableJobConf;

/**
 * Tells Spark's internal broadcasts from a job's. Some are read where Weft's classes are not
 * visible, and a task's binary is a byte array like any other, so only the caller gives it away.
 */
final class InternalBroadcasts {
  private static final List<String> PASSERS_ON =
      List.of(
          InternalBroadcasts.class.getPackageName() + ".",
          "org.apache.spark.broadcast.BroadcastManager",
          "org.apache.spark.SparkContext",
          "org.apache.spark.api.java.JavaSparkContext");

  private static final List<String> INTERNALS =
      Stream.of(
              "scheduler.",
              "MapOutputTracker",
              "rdd.",
              "api.",
              "sql.execution.",
              "sql.hive.",
              "sql.comet.",
              "streaming.")
          .map(name -> "org.apache.spark." + name)
          .toList();

  private InternalBroadcasts() {}

  static boolean isBeingBroadcast(Object value) {
    return value instanceof SerializableConfiguration
        || value instanceof SerializableJobConf
        || StackWalker.getInstance()
            .walk(
                frames ->
                    frames
                        .map(StackWalker.StackFrame::getClassName)
                        .filter(name -> PASSERS_ON.stream().noneMatch(name::startsWith))
                        .findFirst()
                        .filter(caller -> INTERNALS.stream().anyMatch(caller::startsWith))
                        .isPresent());
  }
}
