package io.weft.spark.columns;

import static org.apache.spark.unsafe.Platform.BYTE_ARRAY_OFFSET;

import java.util.Arrays;
import org.apache.spark.unsafe.Platform;

/**
 * Turns a frame into a shorter form and back, byte for byte. A column of integers keeps only each
 * value's distance from the least. That is several times quicker than a codec, and leaves the codec
 * less to do.
 *
 * <pre>
 * | width, and 128 if the least is 0: 1 | least: 4, unless 0 | width bytes for each value |
 * </pre>
 */
public final class Narrowing {
  /** Visits each byte of a frame once. It may look only at those that it has visited. */
  public interface Shape {
    void walk(Narrowing frame);
  }

  /** The short form needs so many bytes to spare, since values are moved as whole integers. */
  public static final int SLACK = Integer.BYTES;

  private static final int FROM_ZERO = 128;

  private byte[] plain = new byte[0];
  private int length;
  private byte[] narrow = new byte[0];
  private int position;
  private int limit;
  private boolean widens;
  private int[] column = new int[0];

  /** Returns the length of the short form, or -1 if the frame has another shape or gets longer. */
  public int narrow(Shape shape, byte[] frame, int frameLength, byte[] into) {
    widens = false;
    return walk(shape, frame, frameLength, into, frameLength) ? position : -1;
  }

  /** Returns false if the short form is damaged. */
  public boolean widen(Shape shape, byte[] from, int fromLength, byte[] frame, int frameLength) {
    widens = true;
    return walk(shape, frame, frameLength, from, fromLength) && position == limit;
  }

  private boolean walk(Shape shape, byte[] frame, int frameLength, byte[] other, int otherLength) {
    if (frameLength > frame.length || otherLength + SLACK > other.length) {
      throw new IllegalArgumentException("a buffer is too short");
    }
    plain = frame;
    length = frameLength;
    narrow = other;
    limit = otherLength;
    position = 0;
    try {
      shape.walk(this);
      return true;
    } catch (Misfit e) {
      return false;
    }
  }

  public boolean widens() {
    return widens;
  }

  public byte[] plain() {
    return plain;
  }

  public int length() {
    return length;
  }

  /** Ends the walk unless the frame has the shape. */
  public static void require(boolean fits) {
    if (!fits) {
      throw new Misfit();
    }
  }

  public int intAt(int at) {
    within(at, Integer.BYTES);
    return Platform.getInt(plain, (long) BYTE_ARRAY_OFFSET + at);
  }

  /** Keeps bytes as they are, and returns where they end. */
  public int bytes(int at, long count) {
    within(at, count);
    if (widens) {
      System.arraycopy(narrow, take(count), plain, at, (int) count);
    } else {
      System.arraycopy(plain, at, narrow, take(count), (int) count);
    }
    return at + (int) count;
  }

  /** A column of integers, which lie {@code stride} bytes apart. */
  public void ints(int at, int stride, int count) {
    within(at, (count - 1L) * stride + Integer.BYTES);
    int[] values = column(count);
    byte[] frame = plain;
    long first = (long) BYTE_ARRAY_OFFSET + at;
    if (widens) {
      values(values, count);
      for (int i = 0; i < count; i++) {
        Platform.putInt(frame, first + (long) i * stride, values[i]);
      }
    } else {
      for (int i = 0; i < count; i++) {
        values[i] = Platform.getInt(frame, first + (long) i * stride);
      }
      values(values, count);
    }
  }

  /** A column of integers, each {@code offset} bytes after one of {@code starts}, which rise. */
  public void ints(int[] starts, int offset, int count) {
    within(starts[count - 1] + offset, Integer.BYTES);
    int[] values = column(count);
    byte[] frame = plain;
    long shift = (long) BYTE_ARRAY_OFFSET + offset;
    if (widens) {
      values(values, count);
      for (int i = 0; i < count; i++) {
        Platform.putInt(frame, shift + starts[i], values[i]);
      }
    } else {
      for (int i = 0; i < count; i++) {
        values[i] = Platform.getInt(frame, shift + starts[i]);
      }
      values(values, count);
    }
  }

  /** The offsets that follow the one {@code at}, kept as the lengths between them. */
  void offsets(int at, int count) {
    within(at, (count + 1L) * Integer.BYTES);
    int[] values = column(count);
    byte[] frame = plain;
    long second = (long) BYTE_ARRAY_OFFSET + at + Integer.BYTES;
    int last = intAt(at);
    if (widens) {
      values(values, count);
      for (int i = 0; i < count; i++) {
        last += values[i];
        Platform.putInt(frame, second + (long) i * Integer.BYTES, last);
      }
    } else {
      for (int i = 0; i < count; i++) {
        int next = Platform.getInt(frame, second + (long) i * Integer.BYTES);
        values[i] = next - last;
        last = next;
      }
      values(values, count);
    }
  }

  /** Stores integers that are not in the frame, or fills the array with them. */
  public void values(int[] values, int count) {
    if (widens) {
      read(values, count);
    } else {
      write(values, count);
    }
  }

  private void write(int[] values, int count) {
    int least = Integer.MAX_VALUE;
    int most = Integer.MIN_VALUE;
    for (int i = 0; i < count; i++) {
      least = Math.min(least, values[i]);
      most = Math.max(most, values[i]);
    }
    int width = widthOf(most - least);
    // Equal values then have equal bytes in every frame, which a codec can match.
    int base = least >= 0 && widthOf(most) == width ? 0 : least;
    byte[] target = narrow;
    target[take(1)] = (byte) (base == 0 ? width | FROM_ZERO : width);
    if (base != 0) {
      Platform.putInt(target, (long) BYTE_ARRAY_OFFSET + take(Integer.BYTES), base);
    }
    long first = (long) BYTE_ARRAY_OFFSET + take((long) count * width);
    for (int i = 0; i < count && width > 0; i++) {
      Platform.putInt(target, first + (long) i * width, values[i] - base);
    }
  }

  private void read(int[] values, int count) {
    byte[] source = narrow;
    int token = source[take(1)] & 0xff;
    int width = token & ~FROM_ZERO;
    require(width <= Integer.BYTES);
    int base =
        token == width
            ? Platform.getInt(source, (long) BYTE_ARRAY_OFFSET + take(Integer.BYTES))
            : 0;
    if (width == 0) {
      Arrays.fill(values, 0, count, base);
      return;
    }
    long first = (long) BYTE_ARRAY_OFFSET + take((long) count * width);
    int mask = -1 >>> (Integer.SIZE - Byte.SIZE * width);
    for (int i = 0; i < count; i++) {
      values[i] = base + (Platform.getInt(source, first + (long) i * width) & mask);
    }
  }

  private static int widthOf(int unsigned) {
    return (Integer.SIZE - Integer.numberOfLeadingZeros(unsigned) + Byte.SIZE - 1) / Byte.SIZE;
  }

  private int[] column(int count) {
    if (column.length < count) {
      column = new int[Column.roomFor(count)];
    }
    return column;
  }

  private void within(int at, long count) {
    require(at >= 0 && count >= 0 && count <= length - at);
  }

  private int take(long count) {
    require(count <= limit - position);
    position += (int) count;
    return position - (int) count;
  }

  /** Has no stack, since every piece of a long row ends so. */
  private static final class Misfit extends RuntimeException {
    private static final long serialVersionUID = 1L;

    Misfit() {
      super(null, null, /* enableSuppression= */ false, /* writableStackTrace= */ false);
    }
  }
}
