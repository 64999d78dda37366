package io.weft.nativeloader.gpu;

import static org.assertj.core.api.Assertions.assertThat;

import com.sun.jna.Library;
import io.weft.nativeloader.testing.Headers;
import io.weft.nativeloader.testing.Toolchain;
import java.nio.file.Path;
import java.util.Locale;
import java.util.regex.Pattern;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** The GPU drivers' bindings against the vendors' headers. */
@Tag("environment")
class AbiTest {

  interface Mistaken extends Library {
    int CU_STREAM_NON_BLOCKING = 2;

    int cuMemFree(long address);

    int cuMemAlloc_v2(int[] address, int size);

    int cuInit();
  }

  @TempDir Path folder;

  @Test
  void cuda() throws Exception {
    Toolchain.Result result =
        Headers.check(folder, Cuda.Calls.class, "cuda.h", Toolchain.cudaFlags(), name -> name);
    assertThat(result.succeeded()).as(result.output()).isTrue();
  }

  @Test
  void cudasVirtualMemory() throws Exception {
    Toolchain.Result result =
        Headers.check(
            folder, CudaVirtualMemory.Calls.class, "cuda.h", Toolchain.cudaFlags(), name -> name);
    assertThat(result.succeeded()).as(result.output()).isTrue();
  }

  @Test
  void hip() throws Exception {
    Toolchain.Result result =
        Headers.check(
            folder,
            Hip.Calls.class,
            "hip/hip_runtime_api.h",
            Toolchain.hipFlags(),
            name ->
                Pattern.compile("_(.)")
                    .matcher(name.toLowerCase(Locale.ROOT))
                    .replaceAll(letter -> letter.group(1).toUpperCase(Locale.ROOT)));
    assertThat(result.succeeded()).as(result.output()).isTrue();
  }

  @Test
  void eachKindOfMistakeIsCaught() throws Exception {
    assertThat(
            Headers.check(folder, Mistaken.class, "cuda.h", Toolchain.cudaFlags(), name -> name)
                .output())
        .contains(
            "failed: \"CU_STREAM_NON_BLOCKING\"",
            "failed: \"cuMemFree is not declared\"",
            "failed: \"cuMemAlloc_v2 0\"",
            "failed: \"cuMemAlloc_v2 1\"",
            "failed: \"cuInit has 1 parameters\"");
  }
}
