package io.weft.arrow.format;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.ReadableByteChannel;
import org.apache.arrow.flatbuf.MessageHeader;
import org.apache.arrow.memory.ArrowBuf;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.vector.ipc.ArrowReader;
import org.apache.arrow.vector.ipc.ReadChannel;
import org.apache.arrow.vector.ipc.message.MessageMetadataResult;
import org.apache.arrow.vector.ipc.message.MessageSerializer;
import org.apache.arrow.vector.types.pojo.Schema;

/**
 * Reads an Arrow IPC stream that lies in a buffer. The vectors are slices of that, and retain it.
 */
public final class StreamInPlace extends ArrowReader {
  private final ArrowBuf stream;
  private final ReadChannel metadata = new ReadChannel(new Channel());
  private long position;

  /** {@code stream} must be {@code allocator}'s, and open for as long as batches are loaded. */
  public StreamInPlace(ArrowBuf stream, long start, BufferAllocator allocator) {
    super(allocator);
    this.stream = stream;
    this.position = start;
  }

  @Override
  public boolean loadNextBatch() throws IOException {
    ensureInitialized();
    for (MessageMetadataResult next = MessageSerializer.readMessage(metadata);
        next != null;
        next = MessageSerializer.readMessage(metadata)) {
      ArrowBuf body = stream.slice(position, next.getMessageBodyLength());
      position += next.getMessageBodyLength();
      // Deserializing releases the body.
      body.getReferenceManager().retain();
      if (next.getMessage().headerType() != MessageHeader.DictionaryBatch) {
        loadRecordBatch(MessageSerializer.deserializeRecordBatch(next.getMessage(), body));
        return true;
      }
      loadDictionary(MessageSerializer.deserializeDictionaryBatch(next.getMessage(), body));
    }
    return false;
  }

  @Override
  public long bytesRead() {
    return position;
  }

  @Override
  protected void closeReadSource() {}

  @Override
  protected Schema readSchema() throws IOException {
    Schema schema = MessageSerializer.deserializeSchema(metadata);
    if (schema.getFields().stream().anyMatch(NarrowDecimals::areIn)) {
      throw new IllegalArgumentException("Java's Arrow has no decimals of fewer than 128 bits");
    }
    return schema;
  }

  private final class Channel implements ReadableByteChannel {
    @Override
    public int read(ByteBuffer target) {
      int count = (int) Math.min(target.remaining(), stream.capacity() - position);
      if (count == 0) {
        return -1;
      }
      target.put(stream.nioBuffer(position, count));
      position += count;
      return count;
    }

    @Override
    public boolean isOpen() {
      return true;
    }

    @Override
    public void close() {}
  }
}
