package io.weft.nativeloader.memfabric;

import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.weft.nativeloader.NativeLibraryException;
import io.weft.nativeloader.testing.StandIn;
import java.nio.file.Path;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

@Tag("environment")
class SmemTest {
  @TempDir Path folder;

  @ParameterizedTest
  @CsvSource({"-DRELEASE=\"0.1.0\", is release 0.1.0", "-DRANK_TYPE=uint32_t, with a changed ABI"})
  void refusesOtherReleases(String flag, String reason) {
    StandIn other = StandIn.memFabric(folder, flag);
    assertThatThrownBy(() -> Smem.load(other.loader()))
        .isInstanceOf(NativeLibraryException.class)
        .hasMessageContainingAll(reason, "only with MemFabric 1.0.0");
  }

  @Test
  void aFailureHasTheLastErrorAndTheCauseFromTheLog() throws Exception {
    StandIn standIn = StandIn.memFabric(folder);
    Smem smem = Smem.load(standIn.loader());
    String url = Smem.url("127.0.0.1", 5000);
    smem.createStore(url);
    Smem.Seat seat =
        new Smem.Seat(url, 2, 1, "127.0.0.1", 5001, 0, Smem.Protocol.TCP, Smem.GRANULE, false);
    standIn.fail("smem_bm_create", 1);
    assertThatThrownBy(() -> smem.join(seat))
        .hasMessageContainingAll("smem_bm_create", "operation failed", "huge pages");
    standIn.fail("smem_bm_create", 0);
    smem.leave(smem.join(seat));
  }
}
