package io.weft.spark.net;

import io.weft.fabric.FabricException;
import io.weft.fabric.memory.RegionGoneException;
import io.weft.fabric.rank.Seal;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.UUID;

/**
 * What surrounds the body of each message. Only under I/O encryption is there an IV, and the body
 * or text after it encrypted.
 *
 * <pre>
 * request:  | receiver's token: 16 | operation: 1 | IV: 16 | body                  | seal: 4 |
 * reply:    | status: 1            | IV: 16 | body, or the failure's text in UTF-8 | seal: 4 |
 * </pre>
 */
final class Envelope {
  private static final int REQUEST_HEADER = 2 * Long.BYTES + 1;
  private static final byte OK = 0;
  private static final byte REGION_GONE = 1;
  private static final byte FAILED = 2;

  private final IoCipher cipher;

  Envelope(IoCipher cipher) {
    this.cipher = cipher;
  }

  ByteBuffer request(UUID token, Operation operation, ByteBuffer body) {
    return close(
        allocate(REQUEST_HEADER, body)
            .putLong(token.getMostSignificantBits())
            .putLong(token.getLeastSignificantBits())
            .put(operation.code),
        body);
  }

  /** Moves {@code request} on to what {@link #body} takes. */
  Operation openRequest(ByteBuffer request, UUID ownToken) {
    Seal.remove(request);
    if (!new UUID(request.getLong(), request.getLong()).equals(ownToken)) {
      throw new FabricException("the port now belongs to another process");
    }
    return Operation.of(request.get());
  }

  /** A copy in the clear, since Spark recycles the message. */
  ByteBuffer body(ByteBuffer rest) {
    byte[] bytes = new byte[rest.remaining()];
    rest.get(bytes);
    int length = bytes.length - cipher.ivLength();
    cipher.decrypt(bytes, 0, length);
    return ByteBuffer.wrap(bytes, cipher.ivLength(), length).slice();
  }

  ByteBuffer success(ByteBuffer body) {
    return reply(OK, body);
  }

  ByteBuffer failure(Throwable failure) {
    String text = failure instanceof FabricException ? failure.getMessage() : failure.toString();
    return reply(
        failure instanceof RegionGoneException ? REGION_GONE : FAILED,
        StandardCharsets.UTF_8.encode(String.valueOf(text)));
  }

  /** Returns a copy of the body, or throws what the other side threw. */
  ByteBuffer openReply(ByteBuffer reply) {
    byte status = Seal.remove(reply).get();
    ByteBuffer body = body(reply);
    if (status == OK) {
      return body;
    }
    String text = StandardCharsets.UTF_8.decode(body).toString();
    throw status == REGION_GONE ? new RegionGoneException(text) : new FabricException(text);
  }

  private ByteBuffer reply(byte status, ByteBuffer body) {
    return close(allocate(1, body).put(status), body);
  }

  private ByteBuffer allocate(int header, ByteBuffer body) {
    return ByteBuffer.allocate(header + cipher.ivLength() + body.remaining() + Seal.LENGTH);
  }

  private ByteBuffer close(ByteBuffer header, ByteBuffer body) {
    int start = header.position();
    header.position(start + cipher.ivLength()).put(body.duplicate());
    cipher.encrypt(header.array(), header.arrayOffset() + start, body.remaining());
    return Seal.append(header);
  }
}
