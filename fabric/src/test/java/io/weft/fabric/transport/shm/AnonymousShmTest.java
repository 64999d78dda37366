package io.weft.fabric.transport.shm;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import io.weft.fabric.heap.Block;
import io.weft.fabric.testing.Footprint;
import io.weft.fabric.transport.Transport;
import io.weft.fabric.transport.TransportConformance;
import io.weft.fabric.transport.UnreachableException;
import io.weft.nativeloader.LibraryLoader;
import java.time.Duration;
import java.util.List;
import java.util.UUID;
import org.junit.jupiter.api.Test;

class AnonymousShmTest extends TransportConformance {
  private static final long PID = ProcessHandle.current().pid();

  @Override
  protected Transport startTransport() throws Exception {
    return ShmTransport.start(new LibraryLoader(List.of()), null, ShmTransport.PeerAccess.MAP);
  }

  @Test
  void aPeersMappingIsDroppedWithoutAnotherAccess() throws Exception {
    long before = Footprint.regionMappings(PID);
    Block block = owner.heap().allocate(8);
    peer.window(block.regionId());
    assertThat(Footprint.regionMappings(PID)).isEqualTo(before + 2);
    owner.heap().free(block);
    owner.heap().retireIdle(Duration.ZERO);
    await().until(() -> Footprint.regionMappings(PID) == before);
  }

  @Test
  void reachIsProvedAndNeverAssumed() throws Exception {
    String[] contact = peer.contact("shm").orElseThrow().split(" ");
    String[] reasons = {"another host", "PID namespace", "cannot be opened"};
    for (int changed = 0; changed < reasons.length; changed++) {
      String[] other = contact.clone();
      other[changed] = UUID.randomUUID().toString();
      assertThatThrownBy(() -> peer.transport().connect(String.join(" ", other)))
          .isInstanceOf(UnreachableException.class)
          .hasMessageContaining(reasons[changed]);
    }
  }
}
