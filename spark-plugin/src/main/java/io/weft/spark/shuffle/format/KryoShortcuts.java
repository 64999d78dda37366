package io.weft.spark.shuffle.format;

import com.esotericsoftware.kryo.Kryo;
import com.esotericsoftware.kryo.Registration;
import com.esotericsoftware.kryo.io.UnsafeOutput;
import com.esotericsoftware.kryo.serializers.DefaultArraySerializers;
import com.esotericsoftware.kryo.serializers.DefaultSerializers;
import java.io.Serializable;
import java.util.Collections;
import java.util.Map;
import java.util.Optional;
import java.util.WeakHashMap;
import org.apache.spark.serializer.KryoSerializer;
import org.apache.spark.serializer.Serializer;

/**
 * The first bytes that an application's Kryo writes for the commonest keys and values. A type for
 * which a registrator has put in its own serializer has {@link #NONE}.
 *
 * @param marksStrings whether a string is followed up as an object that others may refer to
 * @param marksBytes the same for a byte array
 */
record KryoShortcuts(
    int forLong,
    int forInt,
    int forDouble,
    int forString,
    int forBytes,
    boolean marksStrings,
    boolean marksBytes,
    boolean unsafe)
    implements Serializable {
  /** Equal to no byte, nor to the end of a stream. */
  static final int NONE = -2;

  /** Kryo keeps 0 for null and 1 for a class that it names. */
  private static final int ID_OFFSET = 2;

  /** Making a Kryo takes milliseconds. */
  private static final Map<Serializer, KryoShortcuts> KNOWN =
      Collections.synchronizedMap(new WeakHashMap<>());

  /** Empty unless the serializer is Spark's Kryo, and forgets each record after writing it. */
  static Optional<KryoShortcuts> of(Serializer serializer) {
    if (serializer.getClass() != KryoSerializer.class
        || !serializer.supportsRelocationOfSerializedObjects()) {
      return Optional.empty();
    }
    return Optional.of(KNOWN.computeIfAbsent(serializer, spark -> examine((KryoSerializer) spark)));
  }

  private static KryoShortcuts examine(KryoSerializer serializer) {
    Kryo kryo = serializer.newKryo();
    return new KryoShortcuts(
        forNumber(kryo, Long.class, DefaultSerializers.LongSerializer.class),
        forNumber(kryo, Integer.class, DefaultSerializers.IntSerializer.class),
        forNumber(kryo, Double.class, DefaultSerializers.DoubleSerializer.class),
        firstByte(kryo, String.class, DefaultSerializers.StringSerializer.class),
        firstByte(kryo, byte[].class, DefaultArraySerializers.ByteArraySerializer.class),
        marks(kryo, String.class),
        marks(kryo, byte[].class),
        serializer.newKryoOutput() instanceof UnsafeOutput);
  }

  private static int forNumber(Kryo kryo, Class<?> type, Class<?> kryosOwn) {
    return marks(kryo, type) ? NONE : firstByte(kryo, type, kryosOwn);
  }

  private static int firstByte(Kryo kryo, Class<?> type, Class<?> kryosOwn) {
    Registration registration = kryo.getClassResolver().getRegistration(type);
    boolean suits =
        registration != null
            && registration.getSerializer().getClass() == kryosOwn
            && registration.getId() >= 0
            && registration.getId() <= Byte.MAX_VALUE - ID_OFFSET;
    return suits ? registration.getId() + ID_OFFSET : NONE;
  }

  private static boolean marks(Kryo kryo, Class<?> type) {
    return kryo.getReferences() && kryo.getReferenceResolver().useReferences(type);
  }
}
