package io.weft.fabric.transport.gpu;

import io.weft.fabric.testing.Gpus;
import io.weft.fabric.transport.Transport;
import io.weft.fabric.transport.TransportConformance;
import io.weft.fabric.transport.shm.ShmTransport;
import io.weft.nativeloader.LibraryLoader;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.Parameter;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.ValueSource;

/** In one process, where ranks share a slab without its handle. The doctor's tests use two. */
@ParameterizedClass
@ValueSource(strings = {"cuda", "hip"})
@Tag("environment")
class GpuConformanceTest extends TransportConformance {
  @Parameter String name;
  @TempDir Path folder;

  private Gpus gpus;

  @Override
  protected Transport startTransport() throws Exception {
    gpus = gpus != null ? gpus : new Gpus(name, folder);
    return gpus.start(0, 64 << 20);
  }

  @Override
  protected List<Transport> startTransports() throws Exception {
    return List.of(
        startTransport(),
        ShmTransport.start(new LibraryLoader(List.of()), null, ShmTransport.PeerAccess.MAP));
  }
}
