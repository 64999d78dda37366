package io.weft.spark.broadcast;

import com.esotericsoftware.kryo.Kryo;
import com.esotericsoftware.kryo.serializers.DefaultArraySerializers;
import io.weft.spark.broadcast.store.RawBytes;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.lang.reflect.Array;
import java.util.Optional;
import java.util.stream.Stream;
import org.apache.spark.serializer.JavaSerializer;
import org.apache.spark.serializer.KryoSerializer;
import org.apache.spark.serializer.KryoSerializerInstance;
import org.apache.spark.serializer.Serializer;
import org.apache.spark.unsafe.Platform;

/** The arrays that move by bulk copy. */
enum PrimitiveArray {
  BOOLEANS(boolean.class, 1, Platform.BOOLEAN_ARRAY_OFFSET),
  BYTES(byte.class, Byte.BYTES, Platform.BYTE_ARRAY_OFFSET),
  // Spark has no constant for chars, which are laid out as shorts are.
  CHARS(char.class, Character.BYTES, Platform.SHORT_ARRAY_OFFSET),
  SHORTS(short.class, Short.BYTES, Platform.SHORT_ARRAY_OFFSET),
  INTS(int.class, Integer.BYTES, Platform.INT_ARRAY_OFFSET),
  LONGS(long.class, Long.BYTES, Platform.LONG_ARRAY_OFFSET),
  FLOATS(float.class, Float.BYTES, Platform.FLOAT_ARRAY_OFFSET),
  DOUBLES(double.class, Double.BYTES, Platform.DOUBLE_ARRAY_OFFSET);

  private final Class<?> element;
  private final int width;
  private final int firstOffset;

  PrimitiveArray(Class<?> element, int width, int firstOffset) {
    this.element = element;
    this.width = width;
    this.firstOffset = firstOffset;
  }

  /** Empty unless {@code value} is such an array, and the serializer would bring it unchanged. */
  static Optional<PrimitiveArray> of(Object value, Serializer serializer) {
    return Stream.of(values())
        .filter(type -> type.element == value.getClass().getComponentType())
        .findAny()
        .filter(type -> hasNoCustomForm(value.getClass(), serializer));
  }

  private static boolean hasNoCustomForm(Class<?> array, Serializer serializer) {
    if (serializer.getClass() != KryoSerializer.class) {
      return serializer.getClass() == JavaSerializer.class;
    }
    KryoSerializerInstance instance = (KryoSerializerInstance) serializer.newInstance();
    Kryo kryo = instance.borrowKryo();
    try {
      return kryo.getSerializer(array).getClass().getEnclosingClass()
          == DefaultArraySerializers.class;
    } finally {
      instance.releaseKryo(kryo);
    }
  }

  long length(Object array) {
    return (long) Array.getLength(array) * width;
  }

  void write(Object array, OutputStream out) throws IOException {
    RawBytes.write(array, firstOffset, length(array), out);
  }

  Object read(InputStream in, long length) throws IOException {
    Object array = Array.newInstance(element, Math.toIntExact(length / width));
    RawBytes.read(in, array, firstOffset, length(array));
    return array;
  }
}
