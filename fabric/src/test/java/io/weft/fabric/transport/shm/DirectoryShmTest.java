package io.weft.fabric.transport.shm;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import io.weft.fabric.heap.Block;
import io.weft.fabric.rank.Fabric;
import io.weft.fabric.rank.Rank;
import io.weft.fabric.transport.Transport;
import io.weft.fabric.transport.TransportConformance;
import io.weft.nativeloader.LibraryLoader;
import java.io.File;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.List;
import java.util.UUID;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class DirectoryShmTest extends TransportConformance {
  @TempDir Path folder;

  @Override
  protected Transport startTransport() throws Exception {
    return ShmTransport.start(new LibraryLoader(List.of()), folder, ShmTransport.PeerAccess.MAP);
  }

  @Test
  void filesAreOwnerOnlyAndGoWithTheirRank() throws Exception {
    owner.heap().allocate(8);
    assertThat(folder.toFile().listFiles()).hasSize(3);
    for (File file : folder.toFile().listFiles()) {
      assertThat(PosixFilePermissions.toString(Files.getPosixFilePermissions(file.toPath())))
          .isEqualTo("rw-------");
    }
    owner.close();
    reader.close();
    assertThat(folder).isEmptyDirectory();
  }

  @Test
  void ranksSweepOnlyRegionFilesThatNobodyHolds() throws Exception {
    Block block = owner.heap().allocate(8);
    Path orphan = Files.createFile(folder.resolve("weft-" + UUID.randomUUID() + ".region"));
    Path unrelated = Files.createFile(folder.resolve("weft-notes.txt"));
    await().until(() -> !Files.exists(orphan));
    Fabric late = join("late");
    assertThat(unrelated).exists();
    assertThat(late.peer(new Rank("owner")).window(block.regionId()).getSignal(0)).isZero();
  }
}
