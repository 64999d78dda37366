package io.weft.spark.python;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import io.weft.arrow.memory.ExactBuffers;
import java.io.EOFException;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.SocketChannel;
import java.util.ArrayList;
import java.util.List;
import org.apache.arrow.memory.ArrowBuf;

/**
 * One Python process's socket. A message is a big-endian length and JSON, and raw bytes may follow
 * it.
 */
final class PythonConnection {
  static final ObjectMapper JSON = new ObjectMapper();

  private static final int LONGEST_REQUEST = 64 << 20;

  private final SocketChannel socket;

  PythonConnection(SocketChannel socket) {
    this.socket = socket;
  }

  /**
   * Throws {@link EOFException} once every process that has the other end has closed it or ended.
   */
  JsonNode receive() throws IOException {
    int length = read(ByteBuffer.allocate(Integer.BYTES)).getInt(0);
    if (length < 0 || length > LONGEST_REQUEST) {
      throw new IOException("a request cannot have " + length + " bytes");
    }
    return JSON.readTree(read(ByteBuffer.allocate(length)).array());
  }

  void receive(ArrowBuf target) throws IOException {
    for (ByteBuffer piece : pieces(target)) {
      read(piece);
    }
  }

  void send(JsonNode reply, List<ArrowBuf> raw) throws IOException {
    byte[] text = JSON.writeValueAsBytes(reply);
    write(ByteBuffer.allocate(Integer.BYTES + text.length).putInt(text.length).put(text).flip());
    for (ArrowBuf buffer : raw) {
      for (ByteBuffer piece : pieces(buffer)) {
        write(piece);
      }
    }
  }

  private static List<ByteBuffer> pieces(ArrowBuf buffer) {
    List<ByteBuffer> pieces = new ArrayList<>();
    ExactBuffers.inPieces(
        buffer,
        buffer.readerIndex(),
        buffer.readableBytes(),
        (position, piece) -> pieces.add(piece));
    return pieces;
  }

  private ByteBuffer read(ByteBuffer target) throws IOException {
    while (target.hasRemaining()) {
      if (socket.read(target) < 0) {
        throw new EOFException();
      }
    }
    return target;
  }

  private void write(ByteBuffer source) throws IOException {
    while (source.hasRemaining()) {
      socket.write(source);
    }
  }
}
