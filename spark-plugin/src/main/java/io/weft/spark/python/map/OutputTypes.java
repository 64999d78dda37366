package io.weft.spark.python.map;

import io.weft.spark.shim.ArrowSchemas;
import java.util.List;
import java.util.stream.IntStream;
import org.apache.arrow.vector.FieldVector;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.arrow.vector.types.pojo.ArrowType;
import org.apache.arrow.vector.types.pojo.Field;
import org.apache.spark.sql.types.StructField;
import org.apache.spark.sql.types.StructType;

/**
 * Checks a batch from Python against the declared schema. It takes what Spark's own {@code
 * mapInArrow} reads rightly, which is much that pyarrow infers from a batch's few values, and
 * refuses what that would misread. Columns and fields are matched by position, and further ones are
 * ignored.
 */
final class OutputTypes {
  private OutputTypes() {}

  static void require(VectorSchemaRoot root, StructType declared) {
    List<Field> wanted =
        ArrowSchemas.of(declared, "UTC", /* uniqueNames= */ false, /* largeTypes= */ false)
            .getFields();
    if (root.getFieldVectors().size() < wanted.size()) {
      throw new IllegalArgumentException(
          "the function returned %d columns, but its schema is %s"
              .formatted(root.getFieldVectors().size(), declared.catalogString()));
    }
    for (int i = 0; i < wanted.size(); i++) {
      FieldVector column = root.getVector(i);
      StructField field = declared.fields()[i];
      if (!fits(column, wanted.get(i))) {
        throw new IllegalArgumentException(
            "the function returned %s%s for column '%s', but its schema is %s"
                .formatted(
                    column.getField().getDictionary() == null ? "" : "the dictionary-encoded ",
                    column.getField(),
                    field.name(),
                    declared.catalogString()));
      }
      if (!field.nullable() && column.getNullCount() > 0) {
        throw new IllegalArgumentException(
            "the function returned nulls in column '" + field.name() + "', which is not nullable");
      }
    }
  }

  private static boolean fits(FieldVector found, Field wanted) {
    if (found.getNullCount() == found.getValueCount()
        || wanted.getType() instanceof ArrowType.Null) {
      return true;
    }
    List<FieldVector> children = found.getChildrenFromFields();
    return found.getField().getDictionary() == null
        && readsAs(found.getField().getType(), wanted.getType())
        && children.size() >= wanted.getChildren().size()
        && IntStream.range(0, wanted.getChildren().size())
            .allMatch(i -> fits(children.get(i), wanted.getChildren().get(i)));
  }

  private static boolean readsAs(ArrowType found, ArrowType wanted) {
    if (found instanceof ArrowType.Timestamp time && wanted instanceof ArrowType.Timestamp other) {
      return time.getUnit() == other.getUnit();
    }
    if (found instanceof ArrowType.Decimal number && wanted instanceof ArrowType.Decimal other) {
      return number.getBitWidth() == other.getBitWidth();
    }
    return found.equals(wanted)
        || (found instanceof ArrowType.Map && wanted instanceof ArrowType.Map)
        || (found instanceof ArrowType.LargeUtf8 && wanted instanceof ArrowType.Utf8)
        || (found instanceof ArrowType.LargeBinary && wanted instanceof ArrowType.Binary);
  }
}
