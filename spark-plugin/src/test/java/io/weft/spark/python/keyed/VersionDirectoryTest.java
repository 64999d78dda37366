package io.weft.spark.python.keyed;

import static org.assertj.core.api.Assertions.assertThat;

import io.weft.fabric.rank.Rank;
import io.weft.spark.net.DriverRpc;
import io.weft.spark.python.keyed.VersionDirectory.Ended;
import io.weft.spark.python.keyed.VersionDirectory.Leave;
import io.weft.spark.python.keyed.VersionDirectory.Lost;
import io.weft.spark.python.keyed.VersionDirectory.Make;
import io.weft.spark.python.keyed.VersionDirectory.OwnedKey;
import io.weft.spark.python.keyed.VersionDirectory.Started;
import io.weft.spark.python.keyed.VersionDirectory.Use;
import io.weft.spark.python.keyed.VersionDirectory.User;
import io.weft.spark.python.keyed.VersionDirectory.Version;
import java.util.List;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

class VersionDirectoryTest {
  private static final OwnedKey KEY = new OwnedKey("session", "model");
  private static final Version OLD = new Version(KEY, "host", "old");
  private static final Version NEW = new Version(KEY, "host", "new");
  private static final User ONE = new User(new Rank("1"), "task 1");
  private static final User OTHER = new User(new Rank("2"), "task 2");

  private final DriverRpc.Handlers driver = new DriverRpc.Handlers();

  @BeforeEach
  void serve() {
    new VersionDirectory().serve(driver);
  }

  private List<Version> make(Version version, User user) {
    driver.tell(new Use(version, user));
    return driver.ask(new Make(version));
  }

  @Test
  void aVersionStaysUntilItsUsersExecutorIsLost() {
    make(OLD, ONE);
    assertThat(make(NEW, OTHER)).isEmpty();
    driver.tell(new Lost(ONE.rank()));
    assertThat(make(NEW, OTHER)).containsExactly(OLD);
  }

  @Test
  void hostsDoNotReplaceEachOthersVersions() {
    make(OLD, ONE);
    assertThat(driver.ask(new Leave(ONE))).isEmpty();
    assertThat(make(new Version(KEY, "another host", "new"), OTHER)).isEmpty();
    assertThat(make(NEW, OTHER)).containsExactly(OLD);
  }

  @Test
  void whatATaskMakesAfterItsSessionEndsGoesWithTheTask() {
    make(OLD, ONE);
    assertThat(driver.ask(new Ended(KEY.session()))).containsExactly(OLD);
    make(NEW, ONE);
    assertThat(driver.ask(new Leave(ONE))).containsExactly(NEW);

    driver.tell(new Started(KEY.session()));
    make(NEW, OTHER);
    assertThat(driver.ask(new Leave(OTHER))).isEmpty();
  }
}
