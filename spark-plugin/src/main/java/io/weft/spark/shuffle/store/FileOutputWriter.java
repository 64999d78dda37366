package io.weft.spark.shuffle.store;

import static java.util.Objects.requireNonNull;

import io.weft.spark.shuffle.format.BlockEncoder;
import io.weft.spark.shuffle.format.ByteSink;
import java.io.IOException;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/**
 * Writes one map output as Spark's files. Encoded frames wait in the task's memory, or in {@link
 * SpillRuns} when that is refused or asked back. During a <em>pass</em>, frames come by rising
 * partition, and go to disk behind those that waited.
 */
final class FileOutputWriter {
  private interface Step {
    void run() throws IOException;
  }

  private final Disk disk;
  private final MapOutputId id;
  private final BlockEncoder encoder;
  private final @Nullable WriterMemory memory;
  private final Object lock;
  private final SpillRuns runs;
  private final @Nullable Chunks[] waiting;
  private long waitingBytes;
  private @Nullable Pass pass;
  private @Nullable DataFile data;

  /** With no {@code memory}, all frames must come in the last pass. */
  FileOutputWriter(Disk disk, MapOutputId id, BlockEncoder encoder, @Nullable WriterMemory memory) {
    this.disk = disk;
    this.id = id;
    this.encoder = encoder;
    this.memory = memory;
    this.lock = memory == null ? new Object() : memory.lock();
    this.runs = new SpillRuns(disk, id.partitions());
    this.waiting = new Chunks[id.partitions()];
  }

  void append(int partition, byte[] frame, int length) {
    locked(
        () -> {
          if (pass != null) {
            pass.advanceTo(partition);
            encoder.encode(partition, frame, length, pass);
            return;
          }
          encoder.encode(
              partition,
              frame,
              length,
              (bytes, offset, count) -> hold(partition, bytes, offset, count));
          if (!requireNonNull(memory).allows(waitingBytes)) {
            spill();
          }
        });
  }

  private void hold(int partition, byte[] bytes, int offset, int length) {
    byte[] copy = Arrays.copyOfRange(bytes, offset, offset + length);
    waiting[partition] = new Chunks(waiting[partition], copy, length);
    waitingBytes += length + Chunks.OVERHEAD;
  }

  /** For any thread. A pass is freeing the memory already. */
  void spill() {
    synchronized (lock) {
      if (pass == null && waitingBytes > 0) {
        beginPass(/* isLast= */ false);
        endPass();
      }
    }
  }

  /** The last pass writes the data file, and any other a run. */
  void beginPass(boolean isLast) {
    locked(
        () -> {
          data = isLast ? new DataFile(disk, id) : null;
          pass = new Pass();
        });
  }

  void endPass() {
    locked(
        () -> {
          requireNonNull(pass).advanceTo(id.partitions());
          pass = null;
          runs.endRun();
          if (memory != null) {
            memory.releaseAll();
          }
        });
  }

  /** Ends the last pass, and returns the blocks' lengths. */
  long[] commit() {
    endPass();
    runs.deleteAll();
    try {
      long[] lengths = requireNonNull(data).commit();
      data = null;
      return lengths;
    } catch (IOException e) {
      throw failure(e);
    }
  }

  BlockEncoder encoder() {
    return encoder;
  }

  long spilledBytes() {
    return runs.length();
  }

  /** Deletes whatever is not committed. */
  void discard() {
    synchronized (lock) {
      waitingBytes = 0;
      Arrays.fill(waiting, null);
      runs.deleteAll();
      try {
        if (data != null) {
          data.abort();
        }
      } catch (IOException e) {
        // Spark removes its local folders at exit, with anything that is left.
      }
    }
  }

  private void locked(Step step) {
    synchronized (lock) {
      try {
        step.run();
      } catch (IOException e) {
        throw failure(e);
      }
    }
  }

  private UncheckedIOException failure(IOException cause) {
    return new UncheckedIOException(
        "Weft cannot write shuffle output to "
            + disk.newSpillFile().getParentFile().getParent()
            + ": "
            + cause.getMessage(),
        cause);
  }

  /** Takes the encoded frames of its current partition. */
  private final class Pass implements ByteSink {
    private int partition = -1;

    /** Opened by the first byte, since a stream's header would make an empty block look used. */
    private @Nullable OutputStream block;

    void advanceTo(int target) throws IOException {
      while (partition < target) {
        if (block != null) {
          block.close();
          block = null;
        }
        if (++partition == waiting.length) {
          return;
        }
        if (data != null) {
          runs.copy(partition, this::store);
        }
        Chunks earlier = waiting[partition];
        if (earlier != null) {
          waiting[partition] = null;
          waitingBytes -= earlier.writeTo(this);
        }
      }
    }

    @Override
    public void write(byte[] bytes, int offset, int length) throws IOException {
      if (block == null) {
        block = encoder.compressing(ByteSink.stream(this::store));
      }
      block.write(bytes, offset, length);
    }

    private void store(byte[] bytes, int offset, int length) throws IOException {
      if (data != null) {
        data.add(partition, bytes, offset, length);
      } else {
        runs.add(partition, bytes, offset, length);
      }
    }
  }
}
