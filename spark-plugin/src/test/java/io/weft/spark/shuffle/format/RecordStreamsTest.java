package io.weft.spark.shuffle.format;

import static org.assertj.core.api.Assertions.assertThat;

import com.esotericsoftware.kryo.Kryo;
import com.esotericsoftware.kryo.io.Input;
import com.esotericsoftware.kryo.io.Output;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import net.jqwik.api.Arbitraries;
import net.jqwik.api.Arbitrary;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.Provide;
import org.apache.spark.SparkConf;
import org.apache.spark.serializer.KryoRegistrator;
import org.apache.spark.serializer.KryoSerializer;
import org.apache.spark.serializer.SerializationStream;
import scala.Tuple2;
import scala.reflect.ClassTag;

class RecordStreamsTest {
  private static final ClassTag<Object> ANY = scala.reflect.ClassTag$.MODULE$.Any();
  private static final Map<String, KryoSerializer> SERIALIZERS = new HashMap<>();

  /** Gives every type that has a shortcut a form of its own. */
  public static final class Blanking implements KryoRegistrator {
    @Override
    public void registerClasses(Kryo kryo) {
      for (Object blank : List.of("", 0L, 0, 0.0, new byte[0])) {
        kryo.register(
            blank.getClass(),
            new com.esotericsoftware.kryo.Serializer<Object>() {
              @Override
              public void write(Kryo kryo, Output out, Object value) {}

              @Override
              public Object read(Kryo kryo, Input in, Class<Object> type) {
                return blank;
              }
            });
      }
    }
  }

  @Provide
  Arbitrary<List<Object>> records() {
    return Arbitraries.<Object>oneOf(
            Arbitraries.longs(),
            Arbitraries.integers(),
            Arbitraries.doubles(),
            Arbitraries.strings(),
            Arbitraries.strings().ascii(),
            Arbitraries.bytes().array(byte[].class).ofMaxSize(5000),
            Arbitraries.strings().map(text -> new Tuple2<>(text, text)))
        .injectNull(0.05)
        .list()
        .ofMaxSize(40);
  }

  @Property(tries = 200, seed = "1")
  void bytesAndValuesAreThoseOfSparksKryo(
      @ForAll("records") List<Object> records,
      @ForAll boolean unsafe,
      @ForAll boolean references,
      @ForAll boolean registrator) {
    SparkConf conf =
        new SparkConf(false)
            .set("spark.kryo.unsafe", "" + unsafe)
            .set("spark.kryo.referenceTracking", "" + references)
            .set("spark.kryo.registrator", registrator ? Blanking.class.getName() : "");
    KryoSerializer kryo =
        SERIALIZERS.computeIfAbsent(conf.toDebugString(), key -> new KryoSerializer(conf));
    KryoShortcuts shortcuts = KryoShortcuts.of(kryo).orElseThrow();
    RecordStreams stock = new RecordStreams(kryo, null);
    RecordStreams weft = new RecordStreams(kryo, shortcuts);

    byte[] bytes = write(stock, records);

    assertThat(
            List.of(
                shortcuts.forLong(),
                shortcuts.forInt(),
                shortcuts.forDouble(),
                shortcuts.forString(),
                shortcuts.forBytes()))
        .allMatch(first -> (first == KryoShortcuts.NONE) == registrator);
    assertThat(write(weft, records)).isEqualTo(bytes);
    assertThat(read(weft, bytes)).hasSameSizeAs(records).isEqualTo(read(stock, bytes));
  }

  private static byte[] write(RecordStreams streams, List<Object> records) {
    ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    SerializationStream out = streams.writing(bytes);
    records.forEach(record -> out.writeObject(record, ANY));
    out.close();
    return bytes.toByteArray();
  }

  private static Object[] read(RecordStreams streams, byte[] bytes) {
    List<Object> values = new ArrayList<>();
    streams.reading(new ByteArrayInputStream(bytes)).asIterator().foreach(values::add);
    return values.toArray();
  }
}
