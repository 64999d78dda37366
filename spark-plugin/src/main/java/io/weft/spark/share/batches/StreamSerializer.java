package io.weft.spark.share.batches;

import static java.util.Objects.requireNonNull;

import io.weft.spark.shuffle.format.ArrowRecords;
import io.weft.spark.shuffle.format.StreamsOnly;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.io.Serializable;
import java.io.UncheckedIOException;
import java.util.NoSuchElementException;
import org.apache.spark.serializer.DeserializationStream;
import org.apache.spark.serializer.SerializationStream;
import org.apache.spark.serializer.Serializer;
import org.apache.spark.serializer.SerializerInstance;
import scala.Tuple2;
import scala.collection.AbstractIterator;
import scala.reflect.ClassTag;

/** A serializer for one kind of shuffle's values, each after a marker byte. Keys are not sent. */
abstract class StreamSerializer extends Serializer implements ArrowRecords, Serializable {
  private static final long serialVersionUID = 1L;

  /** Writes a marker, from 0 to 255, and the value. */
  abstract void write(Object value, OutputStream out) throws IOException;

  abstract Object read(int marker, InputStream in) throws IOException;

  @Override
  public final SerializerInstance newInstance() {
    return new Instance();
  }

  /** This also keeps Spark's own writers from holding on to values that the job refills. */
  @Override
  public final boolean supportsRelocationOfSerializedObjects() {
    return true;
  }

  private final class Instance extends StreamsOnly {
    @Override
    public SerializationStream serializeStream(OutputStream out) {
      return new Writer(out);
    }

    @Override
    public DeserializationStream deserializeStream(InputStream in) {
      return new Reader(in);
    }
  }

  private final class Writer extends SerializationStream {
    private final OutputStream out;

    Writer(OutputStream out) {
      this.out = out;
    }

    @Override
    public <T> SerializationStream writeKey(T key, ClassTag<T> tag) {
      return this;
    }

    @Override
    public <T> SerializationStream writeObject(T value, ClassTag<T> tag) {
      try {
        write(requireNonNull(value, "an exchange's batch is null"), out);
      } catch (IOException e) {
        throw new UncheckedIOException(e);
      }
      return this;
    }

    @Override
    public void flush() {
      try {
        out.flush();
      } catch (IOException e) {
        throw new UncheckedIOException(e);
      }
    }

    @Override
    public void close() {
      try {
        out.close();
      } catch (IOException e) {
        throw new UncheckedIOException(e);
      }
    }
  }

  private final class Reader extends DeserializationStream {
    private static final int UNREAD = -2;

    private final InputStream in;
    private int nextByte = UNREAD;

    Reader(InputStream in) {
      this.in = in;
    }

    /** Unlike Spark's own, it reads no batch ahead, and takes no truncated one for the end. */
    @Override
    public scala.collection.Iterator<Tuple2<Object, Object>> asKeyValueIterator() {
      return new AbstractIterator<>() {
        @Override
        public boolean hasNext() {
          return hasBatch();
        }

        @Override
        public Tuple2<Object, Object> next() {
          return new Tuple2<>(0, readBatch());
        }
      };
    }

    @Override
    public <T> T readObject(ClassTag<T> tag) {
      throw StreamsOnly.unsupported();
    }

    @Override
    public void close() {
      try {
        in.close();
      } catch (IOException e) {
        throw new UncheckedIOException(e);
      }
    }

    private boolean hasBatch() {
      if (nextByte == UNREAD) {
        try {
          nextByte = in.read();
        } catch (IOException e) {
          throw new UncheckedIOException(e);
        }
        if (nextByte < 0) {
          close();
        }
      }
      return nextByte >= 0;
    }

    private Object readBatch() {
      if (!hasBatch()) {
        throw new NoSuchElementException("no more batches");
      }
      try {
        int marker = nextByte;
        nextByte = UNREAD;
        return read(marker, in);
      } catch (IOException e) {
        throw new UncheckedIOException(e);
      }
    }
  }
}
