package io.weft.nativeloader;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.IOException;
import java.io.RandomAccessFile;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class LibcTest {
  private Libc libc;

  @BeforeEach
  void load() throws Exception {
    libc = Libc.load(new LibraryLoader(List.of()));
  }

  @Test
  void errnoBecomesAnExceptionThatNamesTheCall(@TempDir Path folder) {
    Path absent = folder.resolve("absent");
    assertThatThrownBy(() -> libc.openFile(absent, true))
        .isInstanceOfSatisfying(
            NativeCallException.class, e -> assertThat(e.code()).isEqualTo(Libc.ENOENT))
        .hasMessageStartingWith("open(" + absent + ") failed: ");
    assertThatThrownBy(() -> libc.map(-1, 4096)).hasMessageStartingWith("mmap failed");
  }

  @Test
  void statusBecomesAnExceptionThatNamesTheCall() {
    NativeCallException.checkStatus("launch", 0, status -> "fine");
    assertThatThrownBy(() -> NativeCallException.checkStatus("launch", 7, status -> "no device"))
        .hasMessage("launch failed: no device (code 7)");
  }

  @Test
  void memoryFilesHoldDataAndCannotShrink() throws Exception {
    int fd = libc.createMemoryFile("test");
    libc.allocate(fd, 8192);
    libc.write(fd, ByteBuffer.allocateDirect(16).putLong(8, 42).position(8), 5000);
    ByteBuffer read = ByteBuffer.allocateDirect(8);
    assertThat(libc.read(fd, read, 5000)).isEqualTo(8);
    assertThat(read.getLong(0)).isEqualTo(42);
    try (RandomAccessFile file = new RandomAccessFile("/proc/self/fd/" + fd, "rw")) {
      assertThatThrownBy(() -> file.setLength(0)).isInstanceOf(IOException.class);
    }
    assertThat(libc.size(fd)).isEqualTo(8192);
    libc.close(fd);
  }

  @Test
  void aLockLastsUntilItsFileIsClosed(@TempDir Path folder) {
    int owner = libc.createFile(folder.resolve("file"));
    int other = libc.openFile(folder.resolve("file"), false);
    libc.lockExclusively(owner);
    assertThat(libc.tryLockShared(other)).isFalse();
    libc.close(owner);
    assertThat(libc.tryLockShared(other)).isTrue();
    libc.close(other);
  }

  @Test
  void linksAreFollowedOnlyOnRequest(@TempDir Path folder) throws Exception {
    Path link =
        Files.createSymbolicLink(folder.resolve("a"), Files.createFile(folder.resolve("b")));
    libc.close(libc.openFile(link, true));
    assertThatThrownBy(() -> libc.openFile(link, false)).isInstanceOf(NativeCallException.class);
  }

  @Test
  void otherSystemsAreRefusedByName() throws Exception {
    assertThat(Architecture.of("Linux", "aarch64")).isEqualTo(Architecture.AARCH64);
    assertThatThrownBy(() -> Architecture.of("Mac OS X", "aarch64"))
        .hasMessageContaining("Mac OS X on aarch64");
  }
}
