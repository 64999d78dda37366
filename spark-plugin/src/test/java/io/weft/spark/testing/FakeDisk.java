package io.weft.spark.testing;

import io.weft.spark.net.IoCipher;
import io.weft.spark.shuffle.store.Disk;
import io.weft.spark.shuffle.store.MapOutputId;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.IntStream;
import org.apache.spark.SparkConf;
import org.apache.spark.serializer.JavaSerializer;
import org.apache.spark.serializer.SerializerManager;
import org.apache.spark.shuffle.api.ShuffleMapOutputWriter;
import org.apache.spark.shuffle.api.ShufflePartitionWriter;
import org.apache.spark.shuffle.api.metadata.MapOutputCommitMessage;
import org.apache.spark.storage.ShuffleBlockId;
import scala.Option;

/** Keeps each shuffle's one data file in memory, and spill files in a folder. */
public final class FakeDisk implements Disk {
  public final Map<Integer, Map<Integer, ByteArrayOutputStream>> blocksByShuffle =
      new ConcurrentHashMap<>();

  private final SparkConf conf;
  private final SerializerManager streams;
  private final File folder;

  public FakeDisk(SparkConf conf, boolean encrypts, File folder) {
    this.conf = conf;
    this.folder = folder;
    this.streams =
        new SerializerManager(
            new JavaSerializer(conf), conf, Option.apply(encrypts ? new byte[16] : null));
  }

  /** As Spark's reader decodes it. */
  public byte[] read(int shuffleId, int partition) {
    ByteArrayOutputStream block = blocksByShuffle.get(shuffleId).get(partition);
    if (block == null) {
      return new byte[0];
    }
    try (InputStream in =
        streams.wrapStream(
            new ShuffleBlockId(shuffleId, 0, partition),
            new ByteArrayInputStream(block.toByteArray()))) {
      return in.readAllBytes();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  @Override
  public SparkConf conf() {
    return conf;
  }

  @Override
  public IoCipher cipher() {
    return streams.encryptionEnabled() ? IoCipher.withKey(new byte[16]) : IoCipher.NONE;
  }

  @Override
  public ShuffleMapOutputWriter create(MapOutputId id) {
    Map<Integer, ByteArrayOutputStream> blocks = new ConcurrentHashMap<>();
    blocksByShuffle.put(id.shuffleId(), blocks);
    return new ShuffleMapOutputWriter() {
      @Override
      public ShufflePartitionWriter getPartitionWriter(int partition) {
        ByteArrayOutputStream block = new ByteArrayOutputStream();
        blocks.put(partition, block);
        return new ShufflePartitionWriter() {
          @Override
          public OutputStream openStream() {
            return block;
          }

          @Override
          public long getNumBytesWritten() {
            return block.size();
          }
        };
      }

      @Override
      public MapOutputCommitMessage commitAllPartitions(long[] checksums) {
        return MapOutputCommitMessage.of(
            IntStream.range(0, id.partitions())
                .mapToLong(each -> blocks.containsKey(each) ? blocks.get(each).size() : 0)
                .toArray());
      }

      @Override
      public void abort(Throwable reason) {
        remove(id);
      }
    };
  }

  @Override
  public void remove(MapOutputId id) {
    blocksByShuffle.remove(id.shuffleId());
  }

  @Override
  public File newSpillFile() {
    return new File(folder, UUID.randomUUID().toString());
  }
}
