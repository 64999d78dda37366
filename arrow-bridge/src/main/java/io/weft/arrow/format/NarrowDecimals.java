package io.weft.arrow.format;

import com.google.flatbuffers.Table;
import io.weft.arrow.memory.ExactBuffers;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.Iterator;
import java.util.List;
import java.util.Optional;
import java.util.function.IntUnaryOperator;
import org.apache.arrow.flatbuf.Message;
import org.apache.arrow.flatbuf.Type;
import org.apache.arrow.memory.ArrowBuf;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.vector.TypeLayout;
import org.apache.arrow.vector.ipc.message.ArrowFieldNode;
import org.apache.arrow.vector.ipc.message.MessageSerializer;
import org.apache.arrow.vector.types.pojo.ArrowType;
import org.apache.arrow.vector.types.pojo.Field;
import org.apache.arrow.vector.types.pojo.FieldType;
import org.apache.arrow.vector.types.pojo.Schema;

/**
 * Decimals of 32 and 64 bits, as cuDF makes them. Java's Arrow would read them as if they had 128.
 */
final class NarrowDecimals {
  private static final int WIDE_BITS = 128;
  private static final int WIDE_BYTES = WIDE_BITS / Byte.SIZE;

  private NarrowDecimals() {}

  static boolean areIn(Field field) {
    return narrow(field).isPresent()
        || field.getChildren().stream().anyMatch(NarrowDecimals::areIn);
  }

  /** Java's Arrow refuses such a schema, so it is shown wide decimals. This changes the message. */
  static Schema readSchema(Message message) {
    org.apache.arrow.flatbuf.Schema stored = new org.apache.arrow.flatbuf.Schema();
    message.header(stored);
    List<Integer> widths = new ArrayList<>();
    for (int i = 0; i < stored.fieldsLength(); i++) {
      widenStored(stored.fields(i), widths);
    }
    Schema wide = MessageSerializer.deserializeSchema(message);
    if (widths.stream().allMatch(bits -> bits >= WIDE_BITS)) {
      return wide;
    }
    Iterator<Integer> original = widths.iterator();
    return new Schema(
        wide.getFields().stream()
            .map(field -> withWidths(field, unused -> original.next()))
            .toList(),
        wide.getCustomMetadata());
  }

  static Field widen(Field field) {
    return withWidths(field, bits -> Math.max(bits, WIDE_BITS));
  }

  /** Adds each decimal's width to the list, depth first. */
  private static void widenStored(org.apache.arrow.flatbuf.Field field, List<Integer> widths) {
    if (field.typeType() == Type.Decimal) {
      widths.add(((StoredDecimal) field.type(new StoredDecimal())).widen());
    }
    for (int i = 0; i < field.childrenLength(); i++) {
      widenStored(field.children(i), widths);
    }
  }

  private static Field withWidths(Field field, IntUnaryOperator width) {
    ArrowType type =
        field.getType() instanceof ArrowType.Decimal decimal
            ? new ArrowType.Decimal(
                decimal.getPrecision(), decimal.getScale(), width.applyAsInt(decimal.getBitWidth()))
            : field.getType();
    return new Field(
        field.getName(),
        new FieldType(field.isNullable(), type, field.getDictionary(), field.getMetadata()),
        field.getChildren().stream().map(child -> withWidths(child, width)).toList());
  }

  /** Replaces a column's narrow buffers. The caller closes those that are added to {@code made}. */
  static void widen(
      Field field,
      ColumnLayout column,
      List<ArrowBuf> buffers,
      BufferAllocator allocator,
      List<ArrowBuf> made) {
    Deque<Field> fields = new ArrayDeque<>(List.of(field));
    Iterator<Long> variadicCounts = column.variadicCounts().iterator();
    int end = 0;
    for (ArrowFieldNode node : column.nodes()) {
      Field next = fields.pop();
      for (int i = next.getChildren().size() - 1; i >= 0; i--) {
        fields.push(next.getChildren().get(i));
      }
      end +=
          TypeLayout.getTypeBufferCount(next.getType())
              + (UnloadedBatch.isView(next) ? variadicCounts.next().intValue() : 0);
      Optional<ArrowType.Decimal> decimal = narrow(next);
      if (decimal.isPresent()) {
        ArrowBuf wide = ExactBuffers.allocate(allocator, (long) node.getLength() * WIDE_BYTES);
        made.add(wide);
        extend(
            buffers.set(end - 1, wide),
            decimal.get().getBitWidth() / Byte.SIZE,
            wide,
            node.getLength());
      }
    }
  }

  private static void extend(ArrowBuf narrow, int width, ArrowBuf wide, int count) {
    for (long i = 0; i < count; i++) {
      long value = width == Integer.BYTES ? narrow.getInt(i * width) : narrow.getLong(i * width);
      wide.setLong(i * WIDE_BYTES, value);
      wide.setLong(i * WIDE_BYTES + Long.BYTES, value >> (Long.SIZE - 1));
    }
  }

  private static Optional<ArrowType.Decimal> narrow(Field field) {
    return field.getType() instanceof ArrowType.Decimal decimal && decimal.getBitWidth() < WIDE_BITS
        ? Optional.of(decimal)
        : Optional.empty();
  }

  /** The format's table {@code Decimal}, whose generated class cannot write. */
  private static final class StoredDecimal extends Table {
    private static final int BIT_WIDTH_SLOT = 8;

    /** Returns the width that it had. */
    int widen() {
      int offset = __offset(BIT_WIDTH_SLOT);
      if (offset == 0) {
        return WIDE_BITS;
      }
      int bits = bb.getInt(bb_pos + offset);
      bb.putInt(bb_pos + offset, Math.max(bits, WIDE_BITS));
      return bits;
    }
  }
}
