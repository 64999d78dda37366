package io.weft.spark.shuffle.format;

import java.nio.ByteBuffer;
import org.apache.spark.serializer.SerializerInstance;
import scala.reflect.ClassTag;

/** A serializer's instance for a shuffle's streams, which takes no single value. */
public abstract class StreamsOnly extends SerializerInstance {
  @Override
  public final <T> ByteBuffer serialize(T value, ClassTag<T> tag) {
    throw unsupported();
  }

  @Override
  public final <T> T deserialize(ByteBuffer bytes, ClassTag<T> tag) {
    throw unsupported();
  }

  @Override
  public final <T> T deserialize(ByteBuffer bytes, ClassLoader loader, ClassTag<T> tag) {
    throw unsupported();
  }

  public static UnsupportedOperationException unsupported() {
    return new UnsupportedOperationException("this serializer only streams a shuffle's records");
  }
}
