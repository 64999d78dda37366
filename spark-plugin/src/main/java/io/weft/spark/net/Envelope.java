package io.weft.spark.net;

import io.weft.fabric.FabricException;
import io.weft.fabric.memory.RegionGoneException;
import io.weft.fabric.rank.Seal;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.UUID;

/**
 * What surrounds the body of each message.
 *
 * <pre>
 * request:  | receiver's token: 16 | operation: 1 | body                  | seal: 4 |
 * reply:    | status: 1            | body, or the failure's text in UTF-8 | seal: 4 |
 * </pre>
 */
final class Envelope {
  private static final int REQUEST_HEADER = 2 * Long.BYTES + 1;
  private static final byte OK = 0;
  private static final byte REGION_GONE = 1;
  private static final byte FAILED = 2;

  private Envelope() {}

  static ByteBuffer request(UUID token, Operation operation, ByteBuffer body) {
    return Seal.append(
        ByteBuffer.allocate(REQUEST_HEADER + body.remaining() + Seal.LENGTH)
            .putLong(token.getMostSignificantBits())
            .putLong(token.getLeastSignificantBits())
            .put(operation.code)
            .put(body.duplicate()));
  }

  /** Moves {@code request} on to its body. */
  static Operation openRequest(ByteBuffer request, UUID ownToken) {
    Seal.remove(request);
    if (!new UUID(request.getLong(), request.getLong()).equals(ownToken)) {
      throw new FabricException("the port now belongs to another process");
    }
    return Operation.of(request.get());
  }

  static ByteBuffer success(ByteBuffer body) {
    return reply(OK, body);
  }

  static ByteBuffer failure(Throwable failure) {
    String text = failure instanceof FabricException ? failure.getMessage() : failure.toString();
    return reply(
        failure instanceof RegionGoneException ? REGION_GONE : FAILED,
        StandardCharsets.UTF_8.encode(String.valueOf(text)));
  }

  /** Returns a copy of the body, or throws what the other side threw. */
  static ByteBuffer openReply(ByteBuffer reply) {
    byte status = Seal.remove(reply).get();
    if (status == OK) {
      return ByteBuffer.allocate(reply.remaining()).put(reply).flip();
    }
    String text = StandardCharsets.UTF_8.decode(reply).toString();
    throw status == REGION_GONE ? new RegionGoneException(text) : new FabricException(text);
  }

  private static ByteBuffer reply(byte status, ByteBuffer body) {
    return Seal.append(
        ByteBuffer.allocate(1 + body.remaining() + Seal.LENGTH).put(status).put(body));
  }
}
