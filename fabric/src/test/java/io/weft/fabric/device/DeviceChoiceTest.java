package io.weft.fabric.device;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.weft.nativeloader.gpu.GpuDriver;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class DeviceChoiceTest {
  private static final List<GpuDriver.Info> TWO =
      List.of(
          new GpuDriver.Info(0, "", "0000:b0:00.0", "aa-11", 1),
          new GpuDriver.Info(1, "", "0000:0a:00.0", "bb-22", 1));

  @ParameterizedTest
  @CsvSource({
    "0, , 0",
    "1, , 1",
    "0, '1,0', 0",
    "1, '7,5', 1",
    "GPU-BB-22, , 1",
    "MIG-aa-11, , 0",
    "00000000:0A:00.0, , 1",
    "b0:00.0, , 0",
    "5, '7,5', 1",
    "7, '7, 5', 0"
  })
  void findsTheAssignedDevice(String address, String visibleList, int ordinal) throws Exception {
    assertThat(DeviceChoice.of(address, TWO, visibleList).ordinal()).isEqualTo(ordinal);
  }

  @Test
  void aContainersOnlyDeviceIsTheAssignedOne() throws Exception {
    assertThat(DeviceChoice.of("3", TWO.subList(0, 1), null)).isEqualTo(TWO.get(0));
  }

  @ParameterizedTest
  @CsvSource({"2,", "GPU-cc,", "0001:b0:00.0,", "3, '7,5'"})
  void takesNoOtherInItsPlace(String address, String visibleList) {
    assertThatThrownBy(() -> DeviceChoice.of(address, TWO, visibleList))
        .hasMessageContainingAll("'" + address + "'", "0000:b0:00.0");
  }
}
