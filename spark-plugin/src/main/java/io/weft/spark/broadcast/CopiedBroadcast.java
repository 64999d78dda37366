package io.weft.spark.broadcast;

import io.weft.fabric.FabricException;
import io.weft.spark.broadcast.store.BroadcastStore;
import io.weft.spark.broadcast.store.Reading;
import io.weft.spark.broadcast.store.ValueCache;
import io.weft.spark.runtime.Services;
import java.io.IOException;
import java.io.InputStream;
import java.lang.ref.SoftReference;
import java.util.Optional;
import org.apache.spark.SparkEnv;
import org.apache.spark.serializer.DeserializationStream;
import org.apache.spark.storage.StorageLevel;
import org.jspecify.annotations.Nullable;
import scala.reflect.ClassTag;

/** A value that each process rebuilds once on its JVM's heap: a primitive array, or any object. */
public final class CopiedBroadcast<T> extends WeftBroadcast<T> {
  private static final long serialVersionUID = 1L;
  private static final String SERIALIZED = "";

  private final ClassTag<T> tag;

  /** The name of the array's {@link PrimitiveArray}, if it is one. */
  private final String arrayType;

  private transient volatile @Nullable SoftReference<T> value;

  CopiedBroadcast(long id, long length, Optional<PrimitiveArray> arrayType, ClassTag<T> tag) {
    super(id, length, tag);
    this.tag = tag;
    this.arrayType = arrayType.map(PrimitiveArray::name).orElse(SERIALIZED);
  }

  /** Keeps the very object, as stock Spark does for the driver's own use. */
  void remember(T own) {
    if (!Services.get(ValueCache.class).put(id(), own, StorageLevel.MEMORY_AND_DISK(), tag)) {
      throw new FabricException("Spark cannot store broadcast " + id());
    }
  }

  @Override
  public T getValue() {
    SoftReference<T> reference = value;
    T known = reference == null ? null : reference.get();
    if (known == null) {
      known = Services.get(ValueCache.class).exclusively(id(), this::findOrLoad);
      value = new SoftReference<>(known);
    }
    return known;
  }

  @SuppressWarnings("unchecked")
  private T findOrLoad() {
    Optional<Object> cached = Services.get(ValueCache.class).find(id());
    if (cached.isPresent()) {
      return (T) cached.get();
    }
    T loaded =
        Services.get(BroadcastStore.class)
            .read(id(), length(), Reading.COPIED, (lease, bytes) -> decode(bytes));
    remember(loaded);
    return loaded;
  }

  @SuppressWarnings("unchecked")
  private T decode(InputStream bytes) throws IOException {
    if (!arrayType.equals(SERIALIZED)) {
      return (T) PrimitiveArray.valueOf(arrayType).read(bytes, length());
    }
    DeserializationStream stream =
        SparkEnv.get().serializer().newInstance().deserializeStream(bytes);
    try {
      return stream.readObject(tag);
    } finally {
      stream.close();
    }
  }
}
