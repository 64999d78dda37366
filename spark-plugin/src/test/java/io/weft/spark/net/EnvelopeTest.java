package io.weft.spark.net;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.weft.fabric.FabricException;
import io.weft.fabric.testing.Damage;
import java.nio.ByteBuffer;
import java.util.UUID;
import java.util.function.Consumer;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;

class EnvelopeTest {
  private static final UUID TOKEN = new UUID(1, 2);

  @Property(seed = "5", tries = 30)
  void anyFlippedBitIsNoticed(@ForAll byte[] body) {
    byte[] request = Envelope.request(TOKEN, Operation.GET, ByteBuffer.wrap(body)).array();
    ByteBuffer opened = ByteBuffer.wrap(request);
    assertThat(Envelope.openRequest(opened, TOKEN)).isEqualTo(Operation.GET);
    assertThat(opened).isEqualTo(ByteBuffer.wrap(body));
    assertEveryFlipThrows(request, bytes -> Envelope.openRequest(bytes, TOKEN));

    byte[] reply = Envelope.success(ByteBuffer.wrap(body)).array();
    assertThat(Envelope.openReply(ByteBuffer.wrap(reply))).isEqualTo(ByteBuffer.wrap(body));
    assertEveryFlipThrows(reply, Envelope::openReply);
  }

  private static void assertEveryFlipThrows(byte[] message, Consumer<ByteBuffer> open) {
    for (int bit = 0; bit < 8 * message.length; bit++) {
      ByteBuffer damaged = ByteBuffer.wrap(Damage.flipBit(message, bit));
      assertThatThrownBy(() -> open.accept(damaged))
          .isExactlyInstanceOf(FabricException.class)
          .hasMessageContaining("checksum");
    }
  }
}
