package io.weft.nativeloader.gpu;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.weft.nativeloader.LibraryLoader;
import io.weft.nativeloader.NativeCallException;
import io.weft.nativeloader.testing.Requirements;
import io.weft.nativeloader.testing.Toolchain;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** The vendors' own libraries, on a machine with no GPU. Loading resolves every bound symbol. */
@Tag("environment")
class RealLibrariesTest {
  @Test
  void nvidiasStubHasNoDevice(@TempDir Path folder) throws Exception {
    Path home = Toolchain.cudaHome();
    Optional<Path> stub =
        Stream.of("lib", "lib64")
            .map(name -> home.resolve(name + "/stubs/libcuda.so"))
            .filter(Files::exists)
            .findFirst();
    Requirements.require(stub.isPresent(), "NVIDIA's stub in WEFT_TEST_CUDA_HOME");
    Files.createSymbolicLink(folder.resolve(Cuda.LIBRARY), stub.get());
    Cuda cuda = Cuda.load(new LibraryLoader(List.of(folder)));
    assertThat(cuda.describe()).isEqualTo(folder.resolve(Cuda.LIBRARY).toString());
    assertThatThrownBy(cuda::devices)
        .isInstanceOf(NativeCallException.class)
        .hasMessageContainingAll("cuInit", "no device", "stub", "34");
  }

  @Test
  void amdsRuntimeHasNoDevice(@TempDir Path folder) throws Exception {
    Toolchain.hipFlags();
    Requirements.require(!Files.exists(Path.of("/dev/kfd")), "a machine with no AMD GPU");
    // By its path, since its bare name may find a stand-in that another test loaded.
    Path library =
        Path.of(
                Toolchain.gcc(folder, List.of(), "-print-file-name=libamdhip64.so")
                    .output()
                    .strip())
            .toRealPath();
    Hip hip = Hip.load(new LibraryLoader(List.of(library.getParent())));
    assertThat(hip.describe()).matches(".*/libamdhip64.so.(\\d), HIP \\1\\.\\d+");
    assertThatThrownBy(hip::devices)
        .isInstanceOf(NativeCallException.class)
        .hasMessageContainingAll("hipGetDeviceCount", "no device");
  }
}
