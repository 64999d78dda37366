package io.weft.spark.shuffle.format;

import com.esotericsoftware.kryo.Kryo;
import com.esotericsoftware.kryo.io.Input;
import com.esotericsoftware.kryo.io.Output;
import com.esotericsoftware.kryo.io.UnsafeInput;
import com.esotericsoftware.kryo.io.UnsafeOutput;
import io.weft.spark.columns.DamagedOutputException;
import java.io.EOFException;
import java.io.InputStream;
import java.io.OutputStream;
import org.apache.spark.serializer.DeserializationStream;
import org.apache.spark.serializer.KryoSerializerInstance;
import org.apache.spark.serializer.SerializationStream;
import org.apache.spark.serializer.Serializer;
import org.apache.spark.serializer.SerializerInstance;
import org.apache.spark.unsafe.Platform;
import org.jspecify.annotations.Nullable;
import scala.reflect.ClassTag;

/**
 * One task's streams of records, byte for byte those of the shuffle's serializer. Where that is
 * Spark's Kryo, the commonest keys and values are written without it, and it is started only for
 * others: its bookkeeping for an object costs more than such a value does.
 */
public final class RecordStreams {
  private final Serializer serializer;
  private final @Nullable KryoShortcuts shortcuts;
  private @Nullable SerializerInstance instance;

  public RecordStreams(WeftShuffleHandle<?, ?, ?> handle) {
    this(handle.dependency().serializer(), handle.shortcuts());
  }

  RecordStreams(Serializer serializer, @Nullable KryoShortcuts shortcuts) {
    this.serializer = serializer;
    this.shortcuts = shortcuts;
  }

  public SerializationStream writing(OutputStream out) {
    return shortcuts == null
        ? instance().serializeStream(out)
        : new Writer(shortcuts.unsafe() ? new UnsafeOutput(out) : new Output(out), shortcuts);
  }

  public DeserializationStream reading(InputStream in) {
    return shortcuts == null
        ? instance().deserializeStream(in)
        : new Reader(shortcuts.unsafe() ? new UnsafeInput(in) : new Input(in), shortcuts);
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
    private final KryoShortcuts first;
    private final Loan kryo = new Loan();

    Writer(Output out, KryoShortcuts first) {
      this.out = out;
      this.first = first;
    }

    @Override
    public <T> SerializationStream writeObject(T value, ClassTag<T> unused) {
      if (value instanceof Long number && begin(first.forLong(), /* marked= */ false)) {
        out.writeLong(number, /* optimizePositive= */ false);
      } else if (value instanceof Integer number && begin(first.forInt(), /* marked= */ false)) {
        out.writeInt(number, /* optimizePositive= */ false);
      } else if (value instanceof Double number && begin(first.forDouble(), /* marked= */ false)) {
        out.writeDouble(number);
      } else if (value instanceof String text && begin(first.forString(), first.marksStrings())) {
        out.writeString(text);
      } else if (value instanceof byte[] bytes && begin(first.forBytes(), first.marksBytes())) {
        out.writeVarInt(bytes.length + 1, /* optimizePositive= */ true);
        out.writeBytes(bytes);
      } else {
        kryo.get().writeClassAndObject(out, value);
      }
      return this;
    }

    /** Returns false, with nothing written, for a type that Kryo must write. */
    private boolean begin(int firstByte, boolean marked) {
      if (firstByte == KryoShortcuts.NONE) {
        return false;
      }
      out.writeByte(firstByte);
      if (marked) {
        out.writeByte(Kryo.NOT_NULL);
      }
      return true;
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
    private final KryoShortcuts first;
    private final Loan kryo = new Loan();

    Reader(Input in, KryoShortcuts first) {
      this.in = in;
      this.first = first;
    }

    @Override
    @SuppressWarnings("unchecked")
    public <T> T readObject(ClassTag<T> unused) {
      int tag = in.read();
      if (tag < 0) {
        // How Spark's iterators learn of the end.
        Platform.throwException(new EOFException());
      }
      return (T) readAfter(tag);
    }

    private Object readAfter(int tag) {
      if (tag == first.forLong()) {
        return in.readLong(/* optimizePositive= */ false);
      }
      if (tag == first.forInt()) {
        return in.readInt(/* optimizePositive= */ false);
      }
      if (tag == first.forDouble()) {
        return in.readDouble();
      }
      if (tag == first.forString()) {
        skipMark(first.marksStrings());
        return in.readString();
      }
      if (tag == first.forBytes()) {
        skipMark(first.marksBytes());
        return in.readBytes(in.readVarInt(/* optimizePositive= */ true) - 1);
      }
      in.setPosition(in.position() - 1);
      return kryo.get().readClassAndObject(in);
    }

    private void skipMark(boolean marked) {
      if (marked && in.readByte() != Kryo.NOT_NULL) {
        throw new DamagedOutputException("a record refers to an earlier one");
      }
    }

    @Override
    public void close() {
      kryo.end();
    }
  }
}
