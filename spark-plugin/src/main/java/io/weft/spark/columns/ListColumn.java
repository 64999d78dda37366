package io.weft.spark.columns;

import java.util.Arrays;
import org.apache.spark.sql.catalyst.expressions.SpecializedGetters;
import org.apache.spark.sql.catalyst.expressions.UnsafeArrayData;
import org.apache.spark.sql.catalyst.util.ArrayData;
import org.apache.spark.sql.catalyst.util.MapData;

/** Arrays and maps: offsets into the elements, or into the keys and the values. */
final class ListColumn extends Column {
  private final Layout layout;
  private final Column[] children;
  private int[] offsets = new int[1];

  ListColumn(Layout layout, Column[] children) {
    this.layout = layout;
    this.children = children;
  }

  @Override
  void addValue(SpecializedGetters source, int ordinal) {
    if (layout == Layout.MAP) {
      MapData map = source.getMap(ordinal);
      addElements(map.keyArray(), children[0]);
      addElements(map.valueArray(), children[1]);
    } else {
      addElements(source.getArray(ordinal), children[0]);
    }
    endValue();
  }

  @Override
  void addPlaceholder() {
    endValue();
  }

  private static void addElements(ArrayData elements, Column target) {
    for (int i = 0, size = elements.numElements(); i < size; i++) {
      target.add(elements, i);
    }
  }

  private void endValue() {
    if (count + 1 == offsets.length) {
      offsets = Arrays.copyOf(offsets, roomFor(count + 2L));
    }
    offsets[count + 1] = children[0].count;
  }

  @Override
  void reorderValues(int[] order) {
    int[] moved = new int[offsets.length];
    int[] elementOrder = new int[offsets[count]];
    int end = 0;
    for (int i = 0; i < count; i++) {
      for (int element = offsets[order[i]]; element < offsets[order[i] + 1]; element++) {
        elementOrder[end++] = element;
      }
      moved[i + 1] = end;
    }
    offsets = moved;
    for (Column child : children) {
      child.reorder(elementOrder);
    }
  }

  @Override
  long valuesLength(int from, int to) {
    long length = BatchFormat.offsetsLength(to - from);
    for (Column child : children) {
      length += child.length(offsets[from], offsets[to]);
    }
    return length;
  }

  @Override
  void writeValues(int from, int to, BatchOutput out) {
    out.putOffsets(offsets, from, to);
    for (Column child : children) {
      child.write(offsets[from], offsets[to], out);
    }
  }

  @Override
  void truncate(int kept) {
    super.truncate(kept);
    for (Column child : children) {
      child.truncate(offsets[kept]);
    }
  }

  @Override
  long footprint() {
    return super.footprint()
        + (long) offsets.length * Integer.BYTES
        + Arrays.stream(children).mapToLong(Column::footprint).sum();
  }

  @Override
  long unsafeLength(int from, int to, boolean inArray) {
    long length = 0;
    for (int i = from; i < to; i++) {
      if (!isNull(i)) {
        length += layout == Layout.MAP ? Long.BYTES : 0;
        int size = offsets[i + 1] - offsets[i];
        for (Column child : children) {
          length +=
              UnsafeArrayData.calculateHeaderPortionInBytes(size)
                  + BatchFormat.padded((long) size * child.unsafeWidth())
                  + child.unsafeLength(offsets[i], offsets[i + 1], /* inArray= */ true);
        }
      }
    }
    return length;
  }
}
