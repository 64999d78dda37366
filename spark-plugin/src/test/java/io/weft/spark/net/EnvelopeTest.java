package io.weft.spark.net;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.weft.fabric.FabricException;
import io.weft.fabric.testing.Bytes;
import io.weft.fabric.testing.Damage;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.UUID;
import java.util.function.Consumer;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;

class EnvelopeTest {
  private static final Envelope ENVELOPE = new Envelope(IoCipher.NONE);
  private static final UUID TOKEN = new UUID(1, 2);

  @Property(seed = "5", tries = 30)
  void anyFlippedBitIsNoticed(@ForAll byte[] body) {
    byte[] request = ENVELOPE.request(TOKEN, Operation.GET, ByteBuffer.wrap(body)).array();
    ByteBuffer opened = ByteBuffer.wrap(request);
    assertThat(ENVELOPE.openRequest(opened, TOKEN)).isEqualTo(Operation.GET);
    assertThat(opened).isEqualTo(ByteBuffer.wrap(body));
    assertEveryFlipThrows(request, bytes -> ENVELOPE.openRequest(bytes, TOKEN));

    byte[] reply = ENVELOPE.success(ByteBuffer.wrap(body)).array();
    assertThat(ENVELOPE.openReply(ByteBuffer.wrap(reply))).isEqualTo(ByteBuffer.wrap(body));
    assertEveryFlipThrows(reply, ENVELOPE::openReply);
  }

  private static void assertEveryFlipThrows(byte[] message, Consumer<ByteBuffer> open) {
    for (int bit = 0; bit < 8 * message.length; bit++) {
      ByteBuffer damaged = ByteBuffer.wrap(Damage.flipBit(message, bit));
      assertThatThrownBy(() -> open.accept(damaged))
          .isExactlyInstanceOf(FabricException.class)
          .hasMessageContaining("checksum");
    }
  }

  @Property(seed = "9", tries = 30)
  void underEncryptionABodyIsHiddenAndNeverLooksTheSameTwice(@ForAll long seed) {
    Envelope secret = new Envelope(IoCipher.withKey(Bytes.random(seed, 16)));
    ByteBuffer body = UTF_8.encode("a marker ".repeat(1 + Math.floorMod(seed, 99)));
    ByteBuffer request = secret.request(TOKEN, Operation.PUT, body);
    ByteBuffer reply = secret.success(body);

    assertThat(List.of(request, reply))
        .noneMatch(message -> new String(message.array(), UTF_8).contains("marker"));
    assertThat(secret.success(body)).isNotEqualTo(reply);
    assertThat(secret.openRequest(request, TOKEN)).isEqualTo(Operation.PUT);
    assertThat(secret.body(request)).isEqualTo(body);
    assertThat(secret.openReply(reply)).isEqualTo(body);
  }
}
