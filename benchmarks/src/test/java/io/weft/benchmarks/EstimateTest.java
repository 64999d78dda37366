package io.weft.benchmarks;

import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class EstimateTest {
  private static final long HOUR = 3_600_000;

  @TempDir Path folder;

  @Test
  void ranksAFolderByWhatIsSavedAndPassesOverWhatIsNoLog() throws IOException {
    log("scans", Map.of(), 9 * HOUR, 0);
    log("small", Map.of(), HOUR / 10, 1L << 31);
    log("large\u001b[2J", Map.of(), HOUR, 1L << 33);
    Files.writeString(folder.resolve("notes.txt"), "Some notes\n");

    Output output = Output.of(new EstimateCommand(), folder);

    assertThat(output.status()).isZero();
    assertThat(output.rows("Application"))
        .satisfiesExactly(
            first -> assertThat(first).matches("large.*\\|1.000\\|0.\\d+ to 0.\\d+\\|.* times"),
            second -> assertThat(second).startsWith("small|"),
            third -> assertThat(third).isEqualTo("scans|scans|9.000|nothing|no gain"));
    assertThat(output.text())
        .contains("scans (scans) would gain nothing", "the job's own code, in map at line 0")
        .doesNotContain("\u001b");
    assertThat(output.errors()).contains("notes.txt' is not an event log");
  }

  @ParameterizedTest
  @ValueSource(longs = {0, 1L << 28, 1L << 32, 1L << 50})
  void theRangeIsNarrowAndFinite(long records) throws IOException {
    JsonNode speedUp =
        Output.of(new EstimateCommand(), "--json", log("one", Map.of(), HOUR, records))
            .json()
            .get("speedUp");
    double least = speedUp.get("least").asDouble();
    assertThat(least).isBetween(0.9, 5.0);
    assertThat(speedUp.get("most").asDouble()).isBetween(least, 1.6 * least);
  }

  @Test
  void aLongJobWithASmallShuffleGainsNothing() throws IOException {
    assertThat(Output.of(new EstimateCommand(), log("one", Map.of(), HOUR, 10_000_000)).text())
        .contains("would gain nothing");
  }

  @ParameterizedTest
  @CsvSource({
    "spark.plugins, io.weft.spark.WeftPlugin, it ran with Weft already",
    "spark.plugins, org.apache.spark.CometPlugin, another plugin runs its SQL",
    "spark.shuffle.manager, com.example.Remote, 'its shuffle manager, com.example.Remote'"
  })
  void promisesNothingWhereWeftWouldDoNoMore(String key, String value, String obstacle)
      throws IOException {
    Path log = log("one", Map.of(key, value), HOUR, 1L << 33);
    assertThat(Output.of(new EstimateCommand(), log).text())
        .contains("would gain nothing", obstacle);
  }

  @Test
  void failsIfAnArgumentHoldsNoLog() throws IOException {
    Output output =
        Output.of(new EstimateCommand(), log("one", Map.of(), HOUR, 0), folder.resolve("missing"));
    assertThat(output.status()).isOne();
    assertThat(output.rows("Application")).hasSize(1);
    assertThat(output.errors()).contains("there is no file or folder");
  }

  private Path log(String name, Map<String, String> settings, long millis, long records)
      throws IOException {
    return new MadeUpLog(name, settings)
        .job(name, millis, records, 0)
        .writeTo(folder.resolve(name));
  }
}
