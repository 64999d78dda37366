package io.weft.spark.batches;

import static java.util.Objects.requireNonNull;

import io.weft.arrow.format.BatchStreams;
import io.weft.arrow.format.Columns;
import io.weft.arrow.share.Batches;
import io.weft.spark.shuffle.format.ArrowRecords;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.io.Serializable;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.util.NoSuchElementException;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.spark.serializer.DeserializationStream;
import org.apache.spark.serializer.SerializationStream;
import org.apache.spark.serializer.Serializer;
import org.apache.spark.serializer.SerializerInstance;
import scala.Tuple2;
import scala.collection.AbstractIterator;
import scala.reflect.ClassTag;

/**
 * The records of an exchange: a marker byte, then the batch. Keys are not sent. Writing closes the
 * batch, and those that are read end with their task.
 */
final class BatchSerializer extends Serializer implements ArrowRecords, Serializable {
  private static final long serialVersionUID = 1L;
  private static final int MARKER = 0xBA;

  @Override
  public SerializerInstance newInstance() {
    return new Instance();
  }

  /** This also keeps Spark's own writers from holding on to roots that the job refills. */
  @Override
  public boolean supportsRelocationOfSerializedObjects() {
    return true;
  }

  private static UnsupportedOperationException onlyForShuffles() {
    return new UnsupportedOperationException("this serializer only streams a shuffle's records");
  }

  private static final class Instance extends SerializerInstance {
    @Override
    public SerializationStream serializeStream(OutputStream out) {
      return new Writer(out);
    }

    @Override
    public DeserializationStream deserializeStream(InputStream in) {
      return new Reader(in);
    }

    @Override
    public <T> ByteBuffer serialize(T value, ClassTag<T> tag) {
      throw onlyForShuffles();
    }

    @Override
    public <T> T deserialize(ByteBuffer bytes, ClassTag<T> tag) {
      throw onlyForShuffles();
    }

    @Override
    public <T> T deserialize(ByteBuffer bytes, ClassLoader loader, ClassTag<T> tag) {
      throw onlyForShuffles();
    }
  }

  private static final class Writer extends SerializationStream {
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
      try (VectorSchemaRoot root =
          (VectorSchemaRoot) requireNonNull(value, "an exchange's batch is null")) {
        out.write(MARKER);
        BatchStreams.write(root, out);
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

  private static final class Reader extends DeserializationStream {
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
      throw onlyForShuffles();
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

    private VectorSchemaRoot readBatch() {
      if (!hasBatch()) {
        throw new NoSuchElementException("no more batches");
      }
      try {
        if (nextByte != MARKER) {
          throw new IOException("the stream of batches is damaged");
        }
        nextByte = UNREAD;
        Batches batches = Batches.current();
        return BatchStreams.read(in, Columns.ALL, batches.scratch(), batches.scope());
      } catch (IOException e) {
        throw new UncheckedIOException(e);
      }
    }
  }
}
