package io.weft.fabric.rank;

import io.weft.fabric.FabricException;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.DataInputStream;
import java.io.DataOutput;
import java.io.DataOutputStream;
import java.io.EOFException;
import java.io.IOException;
import java.io.ObjectInputFilter;
import java.io.ObjectInputStream;
import java.io.ObjectOutputStream;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;

/** Builds and parses the small messages that ranks exchange. */
public final class Wire {
  /** Writes a message. */
  @FunctionalInterface
  public interface Writer {
    void writeTo(DataOutput out) throws IOException;
  }

  /** Reads a message. */
  @FunctionalInterface
  public interface Reader<T> {
    T readFrom(DataInputStream in) throws IOException;
  }

  private Wire() {}

  public static byte[] encode(Writer writer) {
    ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    try {
      writer.writeTo(new DataOutputStream(bytes));
    } catch (IOException e) {
      throw new FabricException("cannot encode a message: " + e, e);
    }
    return bytes.toByteArray();
  }

  public static <T> T decode(byte[] message, Reader<T> reader) {
    try {
      return reader.readFrom(new DataInputStream(new ByteArrayInputStream(message)));
    } catch (IOException e) {
      throw new FabricException("a message is damaged: " + e, e);
    }
  }

  /** For a message that holds parts which cannot be checked as they are read. */
  public static byte[] encodeSealed(Writer writer) {
    byte[] fields = encode(writer);
    return Seal.append(ByteBuffer.allocate(fields.length + Seal.LENGTH).put(fields)).array();
  }

  public static <T> T decodeSealed(byte[] message, Reader<T> reader) {
    Seal.remove(ByteBuffer.wrap(message));
    return decode(message, reader);
  }

  public static void writeBytes(byte[] bytes, DataOutput out) throws IOException {
    out.writeInt(bytes.length);
    out.write(bytes);
  }

  /** Allocates no more than the stream holds, whatever the length says. */
  public static byte[] readBytes(DataInputStream in) throws IOException {
    int length = in.readInt();
    byte[] bytes = in.readNBytes(Math.max(0, length));
    if (bytes.length != length) {
      throw new EOFException("found " + bytes.length + " of " + length + " bytes");
    }
    return bytes;
  }

  /** Reads a count, and that many items. */
  public static <T> List<T> readList(DataInputStream in, Reader<T> item) throws IOException {
    List<T> items = new ArrayList<>();
    for (int left = in.readInt(); left > 0; left--) {
      items.add(item.readFrom(in));
    }
    return items;
  }

  /** For Weft's own records and Java's collections. */
  public static byte[] serialize(Object message) {
    ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    try (ObjectOutputStream out = new ObjectOutputStream(bytes)) {
      out.writeObject(message);
    } catch (IOException e) {
      throw new FabricException("cannot encode a message: " + e, e);
    }
    return bytes.toByteArray();
  }

  public static Object deserialize(byte[] message) {
    try (ObjectInputStream in = new ObjectInputStream(new ByteArrayInputStream(message))) {
      in.setObjectInputFilter(
          ObjectInputFilter.Config.createFilter(
              "maxarray=" + message.length + ";io.weft.**;java.lang.*;java.util.*;!*"));
      return in.readObject();
    } catch (IOException | ClassNotFoundException | InternalError e) {
      // The last is how an immutable map refuses a damaged length.
      throw new FabricException("a message is damaged: " + e, e);
    }
  }
}
