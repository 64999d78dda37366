package io.weft.spark.net;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.weft.fabric.FabricException;
import io.weft.fabric.rank.Replies;
import io.weft.fabric.transport.Transport;
import io.weft.fabric.transport.TransportConformance;
import java.nio.ByteBuffer;
import java.util.UUID;
import org.apache.spark.SecurityManager;
import org.apache.spark.SparkConf;
import org.junit.jupiter.api.Test;
import scala.Option;

class SparkTransportTest extends TransportConformance {
  private static Endpoint endpoint(SparkConf conf) {
    SecurityManager security =
        new SecurityManager(conf, Option.empty(), SecurityManager.$lessinit$greater$default$3());
    return new Endpoint(conf, security, new Endpoint.Address("127.0.0.1", "127.0.0.1", 0), 1);
  }

  private static SparkConf authenticated(String secret) {
    return new SparkConf()
        .set("spark.authenticate", "true")
        .set("spark.authenticate.secret", secret);
  }

  private static ByteBuffer call(Endpoint from, String contact) {
    return Replies.await(from.call(contact, Operation.GET, ByteBuffer.allocate(3)));
  }

  @Override
  protected Transport startTransport() {
    return new SparkTransport(endpoint(new SparkConf()), true);
  }

  @Test
  void servesOnlyThoseWhoKnowSparksSecret() {
    try (Endpoint server = endpoint(authenticated("right"));
        Endpoint member = endpoint(authenticated("right"));
        Endpoint wrong = endpoint(authenticated("wrong"));
        Endpoint without = endpoint(new SparkConf())) {
      server.serve(Operation.GET, request -> request);
      assertThat(call(member, server.contact()).remaining()).isEqualTo(3);
      assertThatThrownBy(() -> call(wrong, server.contact())).isInstanceOf(FabricException.class);
      assertThatThrownBy(() -> call(without, server.contact())).isInstanceOf(FabricException.class);
    }
  }

  @Test
  void refusesRequestsMeantForThePortsLastOwner() {
    try (Endpoint server = endpoint(new SparkConf())) {
      server.serve(Operation.GET, request -> request);
      Contact current = Contact.parse(server.contact());
      String stale = new Contact(current.host(), current.port(), UUID.randomUUID()).text();
      assertThatThrownBy(() -> call(server, stale)).hasMessageContaining("another process");
    }
  }
}
