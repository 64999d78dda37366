package io.weft.arrow.format;

import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.stream.IntStream;
import org.apache.arrow.vector.types.pojo.Field;
import org.apache.arrow.vector.types.pojo.Schema;

/** Chooses among a batch's columns. */
@FunctionalInterface
public interface Columns {
  Columns ALL = schema -> IntStream.range(0, schema.getFields().size()).boxed().toList();

  /** The chosen columns' positions, in the order wanted. */
  List<Integer> in(Schema schema);

  static Columns at(List<Integer> positions) {
    return schema -> positions;
  }

  static Columns named(List<String> wanted) {
    return schema -> positions(wanted, schema.getFields().stream().map(Field::getName).toList());
  }

  /** Where each wanted name is among {@code names}; it must be there exactly once. */
  static List<Integer> positions(List<String> wanted, List<String> names) {
    List<Integer> positions = new ArrayList<>();
    for (String name : wanted) {
      int count = Collections.frequency(names, name);
      if (count != 1) {
        throw new IllegalArgumentException(
            "there is %s column '%s' among %s"
                .formatted(count == 0 ? "no" : "more than one", name, names));
      }
      positions.add(names.indexOf(name));
    }
    return positions;
  }
}
