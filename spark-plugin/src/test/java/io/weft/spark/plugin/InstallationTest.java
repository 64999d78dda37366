package io.weft.spark.plugin;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatCode;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.weft.spark.WeftShuffleManager;
import io.weft.spark.broadcast.WeftBroadcastFactory;
import io.weft.spark.conf.WeftConf;
import io.weft.spark.report.Fallback;
import java.util.ArrayList;
import java.util.List;
import org.apache.spark.SparkConf;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class InstallationTest {
  private final SparkConf conf = new SparkConf();
  private final List<Fallback> fallbacks = new ArrayList<>();

  private boolean install() {
    return Installation.install(new WeftConf(conf), fallbacks::add).canBeOn();
  }

  @ParameterizedTest
  @CsvSource({
    "spark.shuffle.manager, org.example.OtherManager",
    "spark.shuffle.sort.io.plugin.class, org.example.OtherStorage",
    "spark.io.crypto.cipher.transformation, AES/CBC/PKCS5Padding",
    "spark.shuffle.useOldFetchProtocol, true",
    "spark.executor.userClassPathFirst, true"
  })
  void stepsAsideNamingTheSetting(String key, String value) {
    conf.setMaster("local[2]").set("spark.io.encryption.enabled", "true").set(key, value);
    assertThat(install()).isFalse();
    assertThat(fallbacks).singleElement().extracting(Fallback::remedy).asString().contains(key);
    assertThat(conf.get("spark.shuffle.manager", "")).doesNotContain("weft");
    conf.set("spark.weft.strict", "true");
    assertThatThrownBy(this::install).hasMessageContainingAll("spark.weft.strict", key);
  }

  @Test
  void replacesSparksOwnManagerUnderAnyName() {
    conf.set("spark.shuffle.manager", "SORT");
    assertThat(install()).isTrue();
    assertThat(conf.get("spark.shuffle.manager")).isEqualTo(WeftShuffleManager.class.getName());
  }

  @Test
  void aHiddenBroadcastFactoryIsToldAndLeavesTheShuffle() {
    Runnable installBroadcast =
        () ->
            Installation.installBroadcast(
                new WeftConf(conf),
                () -> WeftBroadcastFactory.install(new Object(), null, null, null, 0),
                fallbacks::add);
    installBroadcast.run();
    assertThat(fallbacks)
        .singleElement()
        .asString()
        .contains("all broadcasts", "hides its broadcast factory");
    assertThat(install()).isTrue();
    conf.set("spark.weft.strict", "true");
    assertThatThrownBy(installBroadcast::run).hasMessageContaining("spark.weft.strict");
    conf.set("spark.weft.broadcast.enabled", "false");
    assertThatCode(installBroadcast::run).doesNotThrowAnyException();
  }

  @Test
  void encryptionKeepsHeapsOutOfFiles() {
    conf.set("spark.io.encryption.enabled", "true")
        .set("spark.weft.heap.directory", "/dev/shm/heaps");

    install();

    assertThat(new WeftConf(conf).heapDirectory()).isEmpty();
    assertThat(fallbacks)
        .first()
        .asString()
        .contains("not be encrypted", "spark.weft.heap.directory");
  }

  @Test
  void switchedOffItAsksForNothingAndObjectsToNothing() {
    conf.setMaster("yarn")
        .set("spark.weft.enabled", "false")
        .set("spark.weft.strict", "true")
        .set("spark.weft.heap.size", "2g");

    assertThat(Installation.install(new WeftConf(conf), fallbacks::add).isOn()).isFalse();
    assertThat(conf.contains("spark.executor.memoryOverhead")).isFalse();
    assertThat(fallbacks).isEmpty();
  }

  @Test
  void aContainerIsLeftAsItIsByDefault() {
    conf.setMaster("k8s://https://localhost").set("spark.io.encryption.enabled", "true");
    assertThat(install()).isTrue();
    assertThat(fallbacks).isEmpty();
    assertThat(conf.contains("spark.executor.memoryOverhead")).isFalse();
  }

  @Test
  void anExplicitSizeIsAddedToTheRequestOnce() {
    conf.setMaster("yarn").set("spark.executor.memory", "10g").set("spark.weft.heap.size", "2g");
    assertThat(install()).isTrue();
    assertThat(install()).isTrue();
    assertThat(conf.get("spark.executor.memoryOverhead")).isEqualTo((1024 + 2048) + "m");
    assertThat(fallbacks).isEmpty();
  }
}
