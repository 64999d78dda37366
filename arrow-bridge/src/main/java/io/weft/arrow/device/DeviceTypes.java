package io.weft.arrow.device;

import java.util.List;
import java.util.Set;
import org.apache.arrow.vector.BufferLayout;
import org.apache.arrow.vector.TypeLayout;
import org.apache.arrow.vector.types.pojo.ArrowType;
import org.apache.arrow.vector.types.pojo.Field;

/**
 * Which buffers each Arrow type has on a device. Types go by name, as Spark 3.5's Arrow lacks some.
 */
public final class DeviceTypes {
  /** Their buffers differ between Arrow Java and the C interface. */
  private static final Set<String> REFUSED = Set.of("Utf8View", "BinaryView");

  /** These have an offset for each value, and none for the end. */
  private static final Set<String> NO_END_OFFSET = Set.of("Union", "ListView", "LargeListView");

  private DeviceTypes() {}

  public static void requireSupported(List<Field> fields) {
    for (Field field : fields) {
      if (field.getDictionary() != null || REFUSED.contains(nameOf(field))) {
        throw new IllegalArgumentException(
            "column '%s' is %s, which a device batch cannot hold; decode it first"
                .formatted(
                    field.getName(),
                    field.getDictionary() != null ? "dictionary-encoded" : "a " + nameOf(field)));
      }
      requireSupported(field.getChildren());
    }
  }

  static List<BufferLayout> buffersOf(Field field) {
    return TypeLayout.getTypeLayout(field.getType()).getBufferLayouts();
  }

  /** Of any buffer but that of a string's or a binary's bytes. */
  static long fixedSize(Field field, BufferLayout layout, long length) {
    BufferLayout.BufferType kind = layout.getType();
    // Arrow Java's layouts give a union's type ids 32 bits, and overflow for a long fixed size.
    if (kind == BufferLayout.BufferType.TYPE) {
      return length;
    }
    if (kind == BufferLayout.BufferType.DATA
        && field.getType() instanceof ArrowType.FixedSizeBinary binary) {
      return length * binary.getByteWidth();
    }
    boolean hasEnd =
        kind == BufferLayout.BufferType.OFFSET && !NO_END_OFFSET.contains(nameOf(field));
    return ((length + (hasEnd ? 1 : 0)) * layout.getTypeBitWidth() + Byte.SIZE - 1) / Byte.SIZE;
  }

  private static String nameOf(Field field) {
    return field.getType().getTypeID().name();
  }
}
