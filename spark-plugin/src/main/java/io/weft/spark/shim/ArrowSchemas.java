package io.weft.spark.shim;

import java.util.List;
import org.apache.arrow.vector.types.pojo.Schema;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.sql.util.ArrowUtils$;

/** Spark's own Arrow form of a schema. */
public final class ArrowSchemas {
  private static final ScalaMethod CONVERT = new ScalaMethod(ArrowUtils$.class, "toArrowSchema");

  private ArrowSchemas() {}

  public static Schema of(
      StructType schema, String timeZone, boolean uniqueNames, boolean largeTypes) {
    return (Schema)
        CONVERT.call(ArrowUtils$.MODULE$, List.of(schema, timeZone, uniqueNames, largeTypes));
  }
}
