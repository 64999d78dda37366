package io.weft.spark;

import com.esotericsoftware.kryo.Kryo;
import io.weft.arrow.SharedBatch;
import io.weft.arrow.format.EncodedBatch;
import io.weft.arrow.format.View;
import io.weft.spark.share.batches.KryoBatchSerializer;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.spark.serializer.KryoRegistrator;

/**
 * For {@code spark.kryo.registrator}: registers Weft's handles, which Kryo needs only under {@code
 * spark.kryo.registrationRequired}, and lets Kryo serialize a {@link VectorSchemaRoot}.
 *
 * <p>Writing a root leaves it open and unchanged. One that is read is a copy in Spark's own Arrow
 * allocator, which its receiver closes. It carries its dictionaries.
 */
public final class WeftKryoRegistrator implements KryoRegistrator {
  @Override
  public void registerClasses(Kryo kryo) {
    kryo.register(SharedBatch.class);
    kryo.register(SharedBatch[].class);
    kryo.register(SharedTable.class);
    kryo.register(SharedTable[].class);
    kryo.register(VectorSchemaRoot.class, new KryoBatchSerializer());
    kryo.register(VectorSchemaRoot[].class);
    kryo.register(View.class, new KryoBatchSerializer());
    kryo.register(EncodedBatch.class, new KryoBatchSerializer());
  }
}
