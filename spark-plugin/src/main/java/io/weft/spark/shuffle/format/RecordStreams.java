package io.weft.spark.shuffle.format;

import com.esotericsoftware.kryo.Kryo;
import com.esotericsoftware.kryo.io.Input;
import com.esotericsoftware.kryo.io.Output;
import com.esotericsoftware.kryo.io.UnsafeInput;
import com.esotericsoftware.kryo.io.UnsafeOutput;
import java.io.EOFException;
import java.io.InputStream;
import java.io.OutputStream;
import org.apache.spark.SparkEnv;
import org.apache.spark.serializer.DeserializationStream;
import org.apache.spark.serializer.KryoSerializer;
import org.apache.spark.serializer.KryoSerializerInstance;
import org.apache.spark.serializer.SerializationStream;
import org.apache.spark.serializer.Serializer;
import org.apache.spark.serializer.SerializerInstance;
import org.apache.spark.unsafe.Platform;
import org.jspecify.annotations.Nullable;
import scala.reflect.ClassTag;

/**
 * One task's streams of records. Where the serializer is Spark's Kryo, the commonest keys and
 * values are written after a tag byte, and Kryo is started only for others: its bookkeeping for an
 * object costs more than such a value does.
 */
public final class RecordStreams {
  private static final byte OTHER = 0;
  private static final byte LONG = 1;
  private static final byte INT = 2;
  private static final byte DOUBLE = 3;
  private static final byte STRING = 4;
  private static final byte BYTES = 5;

  private final Serializer serializer;
  private final boolean tagged;
  private final boolean unsafe = SparkEnv.get().conf().getBoolean("spark.kryo.unsafe", true);
  private @Nullable SerializerInstance instance;

  public RecordStreams(WeftShuffleHandle<?, ?, ?> handle) {
    this.serializer = handle.dependency().serializer();
    this.tagged = serializer.getClass() == KryoSerializer.class && handle.blocksConcatenate();
  }

  public SerializationStream writing(OutputStream out) {
    return tagged
        ? new Writer(unsafe ? new UnsafeOutput(out) : new Output(out))
        : instance().serializeStream(out);
  }

  public DeserializationStream reading(InputStream in) {
    return tagged
        ? new Reader(unsafe ? new UnsafeInput(in) : new Input(in))
        : instance().deserializeStream(in);
  }

  private SerializerInstance instance() {
    if (instance == null) {
      instance = serializer.newInstance();
    }
    return instance;
  }

  /** One stream's Kryo, borrowed on first use. */
  private final class Loan {
    private @Nullable Kryo kryo;

    Kryo get() {
      if (kryo == null) {
        kryo = ((KryoSerializerInstance) instance()).borrowKryo();
      }
      return kryo;
    }

    void end() {
      if (kryo != null) {
        ((KryoSerializerInstance) instance()).releaseKryo(kryo);
        kryo = null;
      }
    }
  }

  private final class Writer extends SerializationStream {
    private final Output out;
    private final Loan kryo = new Loan();

    Writer(Output out) {
      this.out = out;
    }

    @Override
    public <T> SerializationStream writeObject(T value, ClassTag<T> unused) {
      if (value instanceof Long number) {
        out.writeByte(LONG);
        out.writeLong(number);
      } else if (value instanceof Integer number) {
        out.writeByte(INT);
        out.writeInt(number);
      } else if (value instanceof Double number) {
        out.writeByte(DOUBLE);
        out.writeDouble(number);
      } else if (value instanceof String text) {
        out.writeByte(STRING);
        out.writeString(text);
      } else if (value instanceof byte[] bytes) {
        out.writeByte(BYTES);
        out.writeVarInt(bytes.length, /* optimizePositive= */ true);
        out.writeBytes(bytes);
      } else {
        out.writeByte(OTHER);
        kryo.get().writeClassAndObject(out, value);
      }
      return this;
    }

    @Override
    public void flush() {
      out.flush();
    }

    @Override
    public void close() {
      out.close();
      kryo.end();
    }
  }

  private final class Reader extends DeserializationStream {
    private final Input in;
    private final Loan kryo = new Loan();

    Reader(Input in) {
      this.in = in;
    }

    @Override
    @SuppressWarnings("unchecked")
    public <T> T readObject(ClassTag<T> unused) {
      int tag = in.read();
      if (tag < 0) {
        // How Spark's iterators learn of the end.
        Platform.throwException(new EOFException());
      }
      Object value =
          switch (tag) {
            case LONG -> Long.valueOf(in.readLong());
            case INT -> Integer.valueOf(in.readInt());
            case DOUBLE -> Double.valueOf(in.readDouble());
            case STRING -> in.readString();
            case BYTES -> in.readBytes(in.readVarInt(/* optimizePositive= */ true));
            case OTHER -> kryo.get().readClassAndObject(in);
            default -> throw new DamagedOutputException("a record has the tag " + tag);
          };
      return (T) value;
    }

    @Override
    public void close() {
      kryo.end();
    }
  }
}
