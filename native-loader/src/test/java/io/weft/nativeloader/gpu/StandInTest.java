package io.weft.nativeloader.gpu;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.weft.nativeloader.NativeCallException;
import io.weft.nativeloader.testing.StandIn;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** The stand-in refuses what a driver refuses, or the tests on it would prove little. */
@Tag("environment")
class StandInTest {
  @TempDir Path folder;

  @ParameterizedTest
  @ValueSource(strings = {"cuda", "hip"})
  void isStrict(String name) throws Exception {
    StandIn standIn = StandIn.gpu(name, folder);
    GpuDriver driver =
        name.equals("cuda") ? Cuda.load(standIn.loader()) : Hip.load(standIn.loader());
    assertThat(driver.devices())
        .extracting(GpuDriver.Info::pciAddress)
        .containsExactly("0000:b0:00.0", "0000:a0:00.0");
    long entered = driver.enter(driver.retainContext(1));
    long memory = driver.allocate(4096).orElseThrow();
    long stream = driver.createStream();

    assertThat(Files.readAllLines(Path.of("/proc/self/maps")))
        .filteredOn(
            line -> {
              String[] range = line.split("[- ]");
              return Long.parseUnsignedLong(range[0], 16) <= memory
                  && memory < Long.parseUnsignedLong(range[1], 16);
            })
        .singleElement()
        .asString()
        .contains(" ---p ");

    driver.zero(memory, 4096, stream);
    assertThat(standIn.counter("bytesFilled")).isZero();
    driver.awaitStream(stream);
    assertThat(standIn.counter("bytesFilled")).isEqualTo(4096);

    assertThatThrownBy(() -> driver.zero(memory + 1, 4096, stream)).hasMessageContaining("code 1");
    assertThatThrownBy(() -> driver.openMemory(driver.exportMemory(memory)))
        .hasMessageContaining("code 201");
    assertThat(driver.allocate(1L << 40)).isEmpty();
    driver.leave(entered);
    assertThatThrownBy(() -> driver.zero(memory, 4096, stream))
        .isInstanceOf(NativeCallException.class);
  }

  @Test
  void virtualMemoryNeedsWholeGranulesAndItsAccessIsKept() throws Exception {
    GpuDriver driver = Cuda.load(StandIn.gpu("cuda", folder).loader());
    driver.devices();
    long entered = driver.enter(driver.retainContext(0));
    VirtualMemory memory = driver.virtualMemory(0).orElseThrow();
    long size = memory.granularity();
    assertThatThrownBy(() -> memory.create(size + 4096)).hasMessageContaining("code 1");
    long handle = memory.create(size).orElseThrow();
    long readOnly = memory.map(handle, size, /* writable= */ false);
    long writable = memory.map(handle, size, /* writable= */ true);
    driver.copy(GpuDriver.Direction.ON_DEVICE, writable, readOnly + 8, 8, 0);
    assertThatThrownBy(() -> driver.zero(readOnly, 8, 0)).hasMessageContaining("code 1");
    assertThatThrownBy(() -> memory.unmap(writable, size / 2)).hasMessageContaining("code 1");
    driver.leave(entered);

    entered = driver.enter(driver.retainContext(1));
    assertThatThrownBy(() -> driver.zero(writable, 8, 0)).hasMessageContaining("code 1");
    driver.leave(entered);
  }

  @Test
  void anExpectedFailureLeavesNoErrorForAnotherLibraryOfHip() throws Exception {
    StandIn standIn = StandIn.gpu("hip", folder);
    GpuDriver driver = Hip.load(standIn.loader());
    Hip.Calls other = standIn.loader().load(standIn.library(), Hip.Calls.class);
    long entered = driver.enter(0);
    assertThat(driver.allocate(1L << 40)).isEmpty();
    assertThat(other.hipGetLastError()).isEqualTo(Hip.Calls.HIP_ERROR_OUT_OF_MEMORY);
    assertThat(driver.allocate(1L << 40)).isEmpty();
    driver.leave(entered);
    assertThat(other.hipGetLastError()).isZero();
  }
}
