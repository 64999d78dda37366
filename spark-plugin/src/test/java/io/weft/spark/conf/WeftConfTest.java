package io.weft.spark.conf;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.apache.spark.SparkConf;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class WeftConfTest {
  private static WeftConf with(String name, String value) {
    return new WeftConf(new SparkConf().set("spark.weft." + name, value));
  }

  @Test
  void takesSparksSpellings() {
    for (String size :
        List.of(
            "2g",
            "2GB",
            " 2048m ",
            "2147483648",
            "2GiB",
            "2Gi",
            "2 GB",
            "2\u00a0gb",
            "2.0g",
            ".001953125t")) {
      assertThat(with("heap.size", size).find(Settings.HEAP_SIZE)).contains(2L << 30);
    }
    assertThat(with("heap.size", "1.5g").find(Settings.HEAP_SIZE)).contains(1536L << 20);
    assertThat(with("team.timeout", "1.5 min").get(Settings.TEAM_TIMEOUT)).hasSeconds(90);
    assertThat(with("strict", " TRUE").get(Settings.STRICT)).isTrue();
    assertThat(with("exchange", "Rows").get(Settings.EXCHANGE)).isEqualTo("rows");
    assertThat(with("transports", " Spark , SHM,").get(Settings.TRANSPORTS))
        .containsExactly("spark", "shm");
    assertThat(with("library.path", "/a: /b,/c").get(Settings.LIBRARY_PATH))
        .containsExactly(Path.of("/a"), Path.of("/b"), Path.of("/c"));
    assertThat(with("report.path", "file:///a/b").find(Settings.REPORT_PATH))
        .contains(Path.of("/a/b"));
  }

  @ParameterizedTest
  @CsvSource({
    "heap.size, '1,500m', 1.5g or 2GiB",
    "heap.size, 2 gigs, a size",
    "heap.size, 512, at least 1m",
    "heap.size, -1g, a size",
    "heap.size, 99999999999p, a size",
    "heap.directory, '', a path",
    "report.path, hdfs://namenode/report, local file system",
    "memory, gpu, 'host, device'",
    "transports, 'shm,tcp', 'shm, spark'",
    "transports, ' ', 'shm, spark'",
    "strict, yes, true or false",
    "port, 80, 1024 to 65535",
    "memfabric.worldSize, 1025, 1 to 1024",
    "memfabric.protocol, udp, 'tcp, rdma'",
    "doca.gpu, 0, PCIe addresses",
    "doca.nic, 17:00.0, one address for each"
  })
  void aBadValueNamesTheKeyTheValueAndWhatIsAccepted(String name, String value, String accepted) {
    assertThatThrownBy(() -> with(name, value))
        .isInstanceOf(IllegalArgumentException.class)
        .hasMessageContainingAll("spark.weft." + name, "'" + value + "'", accepted);
  }

  @Test
  void anUnknownKeyNamesTheNearest() {
    assertThat(with("Transport", "shm").unknownKeyWarnings())
        .containsExactly(
            "Weft has no setting spark.weft.Transport. Did you mean spark.weft.transports?");
    assertThat(with("port", "0").unknownKeyWarnings()).isEmpty();
  }

  @Test
  void theManualListsEverySettingWithItsDefault() throws IOException {
    String manual = Files.readString(Path.of("../docs/settings.md"));
    for (Setting<?> setting : Settings.ALL) {
      String byDefault = setting.defaultText();
      assertThat(manual)
          .contains(
              "| `"
                  + setting.key()
                  + "` | "
                  + (byDefault == null || byDefault.isEmpty() ? "" : "`" + byDefault + "`"));
    }
  }
}
