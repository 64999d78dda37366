package io.weft.fabric.transport.shm;

import static org.assertj.core.api.Assertions.assertThat;

import io.weft.fabric.heap.Block;
import io.weft.fabric.testing.Footprint;
import io.weft.fabric.transport.Transport;
import io.weft.fabric.transport.TransportConformance;
import io.weft.nativeloader.LibraryLoader;
import java.util.List;
import org.junit.jupiter.api.Test;

class UnmappedShmTest extends TransportConformance {
  @Override
  protected Transport startTransport() throws Exception {
    return ShmTransport.start(
        new LibraryLoader(List.of()), null, ShmTransport.PeerAccess.READ_AND_WRITE_CALLS);
  }

  @Test
  void readingAPeerMapsNothing() throws Exception {
    long pid = ProcessHandle.current().pid();
    Block block = owner.heap().allocate(8);
    long before = Footprint.regionMappings(pid);
    peer.window(block.regionId()).getSignal(block.offset());
    assertThat(Footprint.regionMappings(pid)).isPositive().isEqualTo(before);
  }
}
