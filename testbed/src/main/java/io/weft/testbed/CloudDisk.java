package io.weft.testbed;

import java.io.IOException;
import java.io.RandomAccessFile;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;

/**
 * A disk that reads as slowly as a cloud's default one, for processes with too little memory to
 * cache it. It is a loop device, and needs root.
 */
public final class CloudDisk implements AutoCloseable {
  private static final int READS_PER_SECOND = 3000;
  private static final long BYTES_PER_SECOND = 125_000_000;
  private static final long SIZE = 16L << 30;
  private static final long MEMORY = 3900L << 20;

  private final Deque<Runnable> undo = new ArrayDeque<>();
  private final List<String> enter = new ArrayList<>();
  private final Path folder;
  private final Path statistics;

  public CloudDisk(Path workFolder) throws IOException {
    this.folder = Files.createDirectories(workFolder.resolve("cloud-disk"));
    Path image = workFolder.resolve("cloud-disk.img");
    try (RandomAccessFile file = new RandomAccessFile(image.toFile(), "rw")) {
      undo.push(image.toFile()::delete);
      file.setLength(SIZE);
      new Command("mkfs.ext4", "-qF", "-E", "lazy_itable_init=0", image.toString()).expect(0);
      String device =
          new Command("losetup", "--find", "--show", "--direct-io=on", image.toString())
              .expect(0)
              .strip();
      undo.push(() -> new Command("losetup", "--detach", device).run());
      new Command("mount", device, folder.toString()).expect(0);
      undo.push(() -> new Command("umount", "--lazy", folder.toString()).run());
      Path block = Path.of("/sys/block", device.substring("/dev/".length()));
      Files.writeString(block.resolve("queue/read_ahead_kb"), "128");
      this.statistics = block.resolve("stat");
      String numbers = Files.readString(block.resolve("dev")).strip();
      Cgroup reads = group("blkio");
      reads.set("blkio.throttle.read_iops_device", numbers + " " + READS_PER_SECOND);
      reads.set("blkio.throttle.read_bps_device", numbers + " " + BYTES_PER_SECOND);
      group("memory").set("memory.limit_in_bytes", MEMORY);
    } catch (IOException | RuntimeException e) {
      close();
      throw e;
    }
  }

  private Cgroup group(String controller) throws IOException {
    Cgroup group =
        Cgroup.child(controller)
            .orElseThrow(
                () ->
                    new IOException(
                        "there is no " + controller + " controller of cgroup v1 to use"));
    undo.push(group.folder().toFile()::delete);
    enter.addAll(group.enter());
    return group;
  }

  public Path folder() {
    return folder;
  }

  /** The kernel's counters of the device. */
  public Path statistics() {
    return statistics;
  }

  /** A command that runs the rest of its arguments under the limits. */
  public List<String> enter() {
    return enter;
  }

  @Override
  public void close() {
    while (!undo.isEmpty()) {
      undo.pop().run();
    }
  }
}
