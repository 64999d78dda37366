package io.weft.spark.shim;

import static org.assertj.core.api.Assertions.assertThatCode;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class BuiltForTest {
  @Test
  void takesAnyReleaseOfItsSeries() {
    assertThatCode(() -> BuiltFor.check("4.1.9-vendor-2", "2.13.99")).doesNotThrowAnyException();
  }

  @ParameterizedTest
  @CsvSource({
    "3.5.8, 2.12.18, Use weft-spark-3.5_2.12 instead",
    "4.2.0-preview1, 2.13.18, Use weft-spark-4.2_2.13 instead",
    "3.5.8, 2.13.8, no jar for it",
    "4.10.0, 2.13.18, no jar for it"
  })
  void namesTheRightJar(String spark, String scala, String advice) {
    assertThatThrownBy(() -> BuiltFor.check(spark, scala))
        .hasMessageContainingAll(spark, "jar is weft-spark-4.1_2.13", advice);
  }
}
