package io.weft.spark.testing;

import static org.assertj.core.api.Assertions.assertThat;

import io.weft.nativeloader.testing.Requirements;
import io.weft.testbed.Command;
import java.nio.file.Path;

/** A small file system, mounted on a folder while this is open. */
public record Tmpfs(Path folder) implements AutoCloseable {
  /** Skips the test without the right to mount. */
  public static Tmpfs mount(Path folder, String size) {
    Requirements.require(
        run("mount", "-t", "tmpfs", "-o", "size=" + size, "tmpfs", folder.toString()),
        "the right to mount a tmpfs");
    return new Tmpfs(folder);
  }

  /** Another process takes all the room that is left. */
  public void fill() {
    run("dd", "if=/dev/zero", "of=" + folder.resolve("filler"), "bs=1M");
    assertThat(folder.toFile().getUsableSpace()).isZero();
  }

  @Override
  public void close() {
    assertThat(run("umount", "--lazy", folder.toString())).isTrue();
  }

  private static boolean run(String... command) {
    return new Command(command).run().status() == 0;
  }
}
