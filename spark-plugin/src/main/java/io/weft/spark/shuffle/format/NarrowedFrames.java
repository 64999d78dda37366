package io.weft.spark.shuffle.format;

import io.weft.spark.columns.BatchShape;
import io.weft.spark.columns.Narrowing;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.Optional;
import org.apache.commons.io.IOUtils;
import org.apache.spark.serializer.Serializer;

/**
 * What an {@link ExchangeSerializer}'s blocks hold in Spark's files, beneath Spark's codec. For one
 * thread and one block at a time.
 *
 * <pre>
 * | form: 1 | frame length - 1: 2 | stored length - 1: 2 | stored bytes |     for each frame
 * </pre>
 */
public final class NarrowedFrames {
  static final int HEADER = 1 + 2 * Character.BYTES;

  /** How a frame is stored. */
  enum Form {
    BY_COLUMN(0),
    BY_ROW(1),
    AS_IT_IS(2);

    final int code;

    Form(int code) {
      this.code = code;
    }
  }

  /** By the code of their form. Rows that are stored by row need none. */
  private final List<Narrowing.Shape> shapes;

  private final Narrowing narrowing = new Narrowing();
  private final ByteBuffer header = ByteBuffer.allocate(HEADER);
  private final Frame stored = new Frame();
  private final Frame frame = new Frame();

  private NarrowedFrames(Narrowing.Shape... shapes) {
    this.shapes = List.of(shapes);
  }

  /** Empty for a serializer that is not Weft's, whose blocks must stay as it would write them. */
  public static Optional<NarrowedFrames> of(Serializer serializer) {
    if (serializer instanceof ColumnsSerializer columns) {
      return Optional.of(
          new NarrowedFrames(
              new BatchShape(columns.schema(), /* byRow= */ false),
              new BatchShape(columns.schema(), /* byRow= */ true)));
    }
    return serializer instanceof ExchangeSerializer
        ? Optional.of(new NarrowedFrames(new RowShape(RowFormat.fieldCount(serializer))))
        : Optional.empty();
  }

  /** A frame that does not suit the form is written as it is. */
  void write(Form form, byte[] bytes, int length, OutputStream out) throws IOException {
    stored.reset(length + Narrowing.SLACK);
    int narrowed =
        form.code < shapes.size()
            ? narrowing.narrow(shapes.get(form.code), bytes, length, stored.bytes())
            : -1;
    int storedLength = narrowed < 0 ? length : narrowed;
    header.clear().put((byte) (narrowed < 0 ? Form.AS_IT_IS : form).code);
    out.write(header.putChar((char) (length - 1)).putChar((char) (storedLength - 1)).array());
    out.write(narrowed < 0 ? bytes : stored.bytes(), 0, storedLength);
  }

  /** The frames' own bytes. A read with room for the longest frame gets one whole frame. */
  public InputStream widening(InputStream block) {
    return new Widening(block);
  }

  private final class Widening extends InputStream {
    private final InputStream block;
    private ByteBuffer rest = ByteBuffer.allocate(0);

    Widening(InputStream block) {
      this.block = block;
    }

    @Override
    public int read() throws IOException {
      byte[] one = new byte[1];
      return read(one, 0, 1) < 0 ? -1 : one[0] & 0xff;
    }

    @Override
    public int read(byte[] target, int offset, int room) throws IOException {
      if (!rest.hasRemaining() && room > 0) {
        if (block.read(header.array(), 0, 1) < 0) {
          return -1;
        }
        IOUtils.readFully(block, header.array(), 1, HEADER - 1);
        int length = header.getChar(1) + 1;
        if (offset == 0 && room >= length) {
          widen(target, length);
          return length;
        }
        rest = frame.reset(length);
        widen(frame.bytes(), length);
      }
      int count = Math.min(room, rest.remaining());
      rest.get(target, offset, count);
      return count;
    }

    private void widen(byte[] target, int length) throws IOException {
      int form = header.get(0) & 0xff;
      int storedLength = header.getChar(1 + Character.BYTES) + 1;
      if (form == Form.AS_IT_IS.code && storedLength == length) {
        IOUtils.readFully(block, target, 0, length);
        return;
      }
      stored.reset(storedLength + Narrowing.SLACK);
      IOUtils.readFully(block, stored.bytes(), 0, storedLength);
      if (form >= shapes.size()
          || !narrowing.widen(shapes.get(form), stored.bytes(), storedLength, target, length)) {
        throw new IOException("a frame of map output is damaged");
      }
    }

    @Override
    public void close() throws IOException {
      block.close();
    }
  }
}
