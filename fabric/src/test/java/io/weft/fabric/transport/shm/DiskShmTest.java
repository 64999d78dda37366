package io.weft.fabric.transport.shm;

import static org.assertj.core.api.Assertions.assertThat;

import io.weft.fabric.heap.Block;
import io.weft.fabric.transport.Transport;
import io.weft.fabric.transport.TransportConformance;
import io.weft.nativeloader.LibraryLoader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class DiskShmTest extends TransportConformance {
  @TempDir Path folder;

  @Override
  protected Transport startTransport() throws Exception {
    return ShmTransport.startOnDisk(new LibraryLoader(List.of()), folder);
  }

  @Test
  void regionsAreFilesOfTheFolderThatHaveNoName() throws Exception {
    Block block = owner.heap().allocate(8);
    assertThat(folder).isEmptyDirectory();
    assertThat(Files.readSymbolicLink(Path.of(peer.fileOf(block.regionId()).orElseThrow().path())))
        .hasParentRaw(folder);
  }
}
