package io.weft.spark.broadcast.join;

import java.lang.reflect.Field;

/** Reads the private state of Spark's relations, which offer no way to copy them in bulk. */
final class PrivateFields {
  private PrivateFields() {}

  /** Scala prefixes the name of a field that an inner class uses. */
  static <T> T read(Object owner, String name, Class<T> type) throws ReflectiveOperationException {
    for (Field field : owner.getClass().getDeclaredFields()) {
      if (field.getName().equals(name) || field.getName().endsWith("$$" + name)) {
        field.setAccessible(true);
        Object value = field.get(owner);
        if (type.isInstance(value)) {
          return type.cast(value);
        }
      }
    }
    throw new NoSuchFieldException(
        owner.getClass().getSimpleName() + " has no " + type.getSimpleName() + " " + name);
  }
}
