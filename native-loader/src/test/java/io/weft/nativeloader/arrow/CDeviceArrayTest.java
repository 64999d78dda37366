package io.weft.nativeloader.arrow;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.sun.jna.Memory;
import com.sun.jna.Pointer;
import io.weft.nativeloader.gpu.Cuda;
import io.weft.nativeloader.gpu.Hip;
import io.weft.nativeloader.testing.Requirements;
import io.weft.nativeloader.testing.Toolchain;
import java.lang.reflect.Field;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Locale;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

@Tag("environment")
class CDeviceArrayTest {
  private static final CArray LEAF = new CArray(3, 1, 0, List.of(16L, 32L), List.of());
  private static final CArray ROOT =
      new CArray(
          3, 0, 0, List.of(0L), List.of(LEAF, new CArray(3, -1, 0, List.of(0L), List.of(LEAF))));

  private final AtomicInteger releases = new AtomicInteger();
  private final Memory struct = new Memory(CDeviceArray.SIZE);

  @Test
  void offsetsAreThoseOfArrowsHeader(@TempDir Path folder) throws Exception {
    String include = System.getenv().getOrDefault("WEFT_TEST_ARROW_INCLUDE", "/usr/include");
    Requirements.require(
        Files.exists(Path.of(include, "arrow/c/abi.h")),
        "Arrow's headers in WEFT_TEST_ARROW_INCLUDE");
    StringBuilder source = new StringBuilder("#include <stddef.h>\n#include <arrow/c/abi.h>\n");
    for (Field field : CDeviceArray.Offsets.class.getFields()) {
      String member =
          (field.getInt(null) < CDeviceArray.ARRAY_SIZE ? "array." : "")
              + field.getName().toLowerCase(Locale.ROOT);
      source.append(
          "_Static_assert(offsetof(struct ArrowDeviceArray, %s) == %d, \"\");\n"
              .formatted(member, field.getInt(null)));
    }
    source.append(
        "_Static_assert(sizeof(struct ArrowDeviceArray) == %d && ARROW_DEVICE_CUDA == %d && ARROW_DEVICE_ROCM == %d, \"\");\n"
            .formatted(CDeviceArray.SIZE, Cuda.ARROW_DEVICE_TYPE, Hip.ARROW_DEVICE_TYPE));
    Files.writeString(folder.resolve("check.c"), source);
    assertThat(Toolchain.gcc(folder, List.of("-isystem", include), "-fsyntax-only", "check.c"))
        .isEqualTo(new Toolchain.Result(true, ""));
  }

  @Test
  void anExportCanBeMovedOnceAndIsReleasedOnce() {
    new CDeviceArray(ROOT, 2, 5, 77, releases::incrementAndGet)
        .exportTo(Pointer.nativeValue(struct));
    CDeviceArray moved = CDeviceArray.moveFrom(Pointer.nativeValue(struct));
    assertThat(moved).isEqualTo(new CDeviceArray(ROOT, 2, 5, 77, moved.release()));
    assertThatThrownBy(() -> CDeviceArray.moveFrom(Pointer.nativeValue(struct)))
        .hasMessageContaining("already released");
    assertThat(releases).hasValue(0);
    moved.release().run();
    assertThat(releases).hasValue(1);
  }

  @Test
  void aChildThatWasMovedOutKeepsTheMemory() {
    new CDeviceArray(ROOT, 2, 0, 0, releases::incrementAndGet)
        .exportTo(Pointer.nativeValue(struct));
    Pointer child = struct.getPointer(CDeviceArray.Offsets.CHILDREN).getPointer(0);
    Memory taken = new Memory(CDeviceArray.SIZE);
    taken.clear();
    taken.write(0, child.getByteArray(0, CDeviceArray.ARRAY_SIZE), 0, CDeviceArray.ARRAY_SIZE);
    child.setLong(CDeviceArray.Offsets.RELEASE, 0);
    CDeviceArray leaf = CDeviceArray.moveFrom(Pointer.nativeValue(taken));

    com.sun.jna.Function.getFunction(struct.getPointer(CDeviceArray.Offsets.RELEASE))
        .invokeVoid(new Object[] {struct});
    assertThat(releases).hasValue(0);
    assertThat(leaf.array()).isEqualTo(LEAF);
    leaf.release().run();
    assertThat(releases).hasValue(1);
  }
}
