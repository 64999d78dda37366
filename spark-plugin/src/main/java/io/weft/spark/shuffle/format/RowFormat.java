package io.weft.spark.shuffle.format;

import static java.util.Objects.requireNonNull;

import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.lang.reflect.Field;
import java.nio.ByteOrder;
import org.apache.spark.ShuffleDependency;
import org.apache.spark.serializer.Serializer;
import org.apache.spark.sql.execution.UnsafeRowSerializer;
import org.apache.spark.sql.execution.metric.SQLMetric;
import org.jspecify.annotations.Nullable;

/**
 * SQL rows in a block: a big-endian length, then the {@code UnsafeRow}'s bytes, exactly as Spark's
 * {@link UnsafeRowSerializer} would write them. A row with no columns is its length alone.
 */
public final class RowFormat {
  public static final int HEADER = Integer.BYTES;

  private static final VarHandle LENGTH =
      MethodHandles.byteArrayViewVarHandle(int[].class, ByteOrder.BIG_ENDIAN);
  private static final @Nullable Field FIELD_COUNT = serializerField("numFields");
  private static final @Nullable Field DATA_SIZE = serializerField("dataSize");

  private RowFormat() {}

  /** Where this is false, going through the serializer is slower but just as right. */
  static boolean suits(ShuffleDependency<?, ?, ?> dependency) {
    return (dependency.serializer().getClass() == UnsafeRowSerializer.class
            || dependency.serializer() instanceof ExchangeSerializer)
        && dependency.aggregator().isEmpty()
        && dependency.keyOrdering().isEmpty()
        && isAvailable();
  }

  /** False on a Spark whose serializer has other fields. */
  public static boolean isAvailable() {
    return FIELD_COUNT != null && DATA_SIZE != null;
  }

  public static void putLength(byte[] bytes, int index, int length) {
    LENGTH.set(bytes, index, length);
  }

  public static int getLength(byte[] bytes, int index) {
    return (int) LENGTH.get(bytes, index);
  }

  public static int fieldCount(Serializer serializer) {
    return (Integer) requireNonNull(read(FIELD_COUNT, serializer));
  }

  /** Does the serializer's bookkeeping. Without it AQE would broadcast a side of any size. */
  public static void addDataSize(Serializer serializer, long rowBytes) {
    // Limits shuffle without the metric.
    if (read(DATA_SIZE, serializer) instanceof SQLMetric dataSize && rowBytes > 0) {
      dataSize.add(rowBytes);
    }
  }

  private static @Nullable Object read(@Nullable Field field, Serializer serializer) {
    try {
      return requireNonNull(field).get(serializer);
    } catch (IllegalAccessException e) {
      throw new LinkageError("the field was made accessible", e);
    }
  }

  private static @Nullable Field serializerField(String name) {
    try {
      Field field = UnsafeRowSerializer.class.getDeclaredField(name);
      field.setAccessible(true);
      return field;
    } catch (NoSuchFieldException e) {
      return null;
    }
  }
}
