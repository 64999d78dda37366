package io.weft.nativeloader;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.sun.jna.Library;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class LibraryLoaderTest {
  interface Cosine extends Library {
    double cos(double angle);
  }

  interface FromTheFuture extends Cosine {
    int weftFirstAbsent();

    int weftSecondAbsent();
  }

  private final LibraryLoader systemOnly = new LibraryLoader(List.of());

  @Test
  void findsSystemLibraries() throws Exception {
    assertThat(systemOnly.load("libm.so.6", Cosine.class).cos(0)).isEqualTo(1);
  }

  @Test
  void findsLibrariesOnTheSearchPath(@TempDir Path empty, @TempDir Path folder) throws Exception {
    Files.createSymbolicLink(folder.resolve("libprivate.so"), mappedLibm());
    LibraryLoader loader = new LibraryLoader(List.of(empty, folder));
    assertThat(loader.load("libprivate.so", Cosine.class).cos(0)).isEqualTo(1);
  }

  @Test
  void prefersTheSearchPathToTheSystem(@TempDir Path folder) throws Exception {
    Path broken = Files.writeString(folder.resolve("libm.so.6"), "not a library");
    assertThatThrownBy(() -> new LibraryLoader(List.of(folder)).load("libm.so.6", Cosine.class))
        .isInstanceOf(NativeLibraryException.class)
        .hasMessageContaining(broken.toString());
  }

  @Test
  void namesAMissingLibraryAndWhereItLooked(@TempDir Path folder) {
    assertThatThrownBy(() -> new LibraryLoader(List.of(folder)).load("libnone.so", Cosine.class))
        .isInstanceOf(NativeLibraryException.class)
        .hasMessageContainingAll("libnone.so", folder.toString());
  }

  @Test
  void choosesTheFirstNameOnTheSearchPathAndThenInTheSystem(@TempDir Path folder) throws Exception {
    List<String> names = List.of("libnone.so", "libm.so.6", "libolder.so");
    LibraryLoader loader = new LibraryLoader(List.of(folder));
    assertThat(loader.choose(names)).isEqualTo("libm.so.6");
    Files.createFile(folder.resolve("libolder.so"));
    assertThat(loader.choose(names)).isEqualTo("libolder.so");
  }

  @Test
  void namesEveryMissingSymbolBeforeAnyCall() {
    assertThatThrownBy(() -> systemOnly.load("libm.so.6", FromTheFuture.class))
        .isInstanceOf(NativeLibraryException.class)
        .hasMessage("libm.so.6 lacks the symbols [weftFirstAbsent, weftSecondAbsent]");
  }

  private static Path mappedLibm() throws IOException {
    return Files.readAllLines(Path.of("/proc/self/maps")).stream()
        .filter(line -> line.matches(".*/libm[.-][^/]*"))
        .map(line -> Path.of(line.substring(line.indexOf('/'))))
        .findFirst()
        .orElseThrow();
  }
}
