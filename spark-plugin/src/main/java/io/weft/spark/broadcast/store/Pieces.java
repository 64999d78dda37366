package io.weft.spark.broadcast.store;

import io.weft.fabric.FabricException;
import io.weft.fabric.rank.Seal;
import io.weft.spark.shim.ScalaMethod;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.apache.spark.SparkEnv;
import org.apache.spark.TaskContext;
import org.apache.spark.storage.BlockData;
import org.apache.spark.storage.BlockId;
import org.apache.spark.storage.BlockManager;
import org.apache.spark.storage.BroadcastBlockId;
import org.apache.spark.storage.StorageLevel;
import org.apache.spark.util.io.ChunkedByteBuffer;
import org.jspecify.annotations.Nullable;
import scala.Option;
import scala.reflect.ClassTag;
import scala.reflect.ClassTag$;

/**
 * A broadcast's bytes as blocks on Spark's disks, spread as its own torrent spreads them: a reader
 * fetches them in random order from whoever has them, and keeps them for others. They are how other
 * hosts get a broadcast, and where the driver keeps one that has left its heap. Spark removes them
 * with the broadcast. They are encrypted if its files are, and stay so on the wire.
 *
 * <pre>
 * | CRC-32C of the rest: 4 | up to 4 MiB, through Spark's codec unless broadcasts are uncompressed |
 * </pre>
 */
final class Pieces {
  private static final int PIECE = 4 << 20;
  private static final ClassTag<Object> BYTES = ClassTag$.MODULE$.apply(Byte.TYPE);

  private static final ScalaMethod PUT_BYTES = new ScalaMethod(BlockManager.class, "putBytes");

  private final SparkEnv env;

  Pieces(SparkEnv env) {
    this.env = env;
  }

  /** Returns the payload's length. */
  long write(long id, Payload payload) throws IOException {
    Writer writer = new Writer(id);
    payload.writeTo(writer);
    writer.store();
    return writer.length;
  }

  InputStream open(long id, long length) {
    List<Integer> numbers =
        IntStream.range(0, Math.toIntExact((length + PIECE - 1) / PIECE))
            .boxed()
            .collect(Collectors.toCollection(ArrayList::new));
    Collections.shuffle(numbers);
    for (int number : numbers) {
      BlockId block = blockId(id, number);
      if (env.blockManager().getStatus(block).isEmpty()) {
        put(block, fetch(block));
      }
    }
    return new Reader(id, numbers.size());
  }

  private static BlockId blockId(long id, int number) {
    return new BroadcastBlockId(id, "piece" + number);
  }

  private void put(BlockId block, byte[] piece) {
    ChunkedByteBuffer bytes = new ChunkedByteBuffer(ByteBuffer.wrap(piece));
    boolean tellMaster = true;
    if (!(Boolean)
        PUT_BYTES.call(
            env.blockManager(),
            List.of(block, bytes, StorageLevel.DISK_ONLY(), tellMaster),
            BYTES)) {
      throw new FabricException("Spark cannot store " + block);
    }
  }

  private byte[] fetch(BlockId block) {
    TaskContext task = TaskContext.get();
    if (task != null) {
      task.killTaskIfInterrupted();
    }
    Option<ChunkedByteBuffer> found = env.blockManager().getRemoteBytes(block);
    if (found.isEmpty()) {
      throw new FabricException(
          "no process has " + block + "; its broadcast may have been destroyed");
    }
    try {
      return verified(block, found.get().toArray());
    } finally {
      found.get().dispose();
    }
  }

  /** From the local disk, unless an unpersist has just removed it there. */
  private byte[] load(BlockId block) throws IOException {
    Option<BlockData> found = env.blockManager().getLocalBytes(block);
    if (found.isEmpty()) {
      return fetch(block);
    }
    try (InputStream in = found.get().toInputStream()) {
      return verified(block, in.readAllBytes());
    } finally {
      env.blockManager().releaseLockAndDispose(block, found.get(), Option.empty());
    }
  }

  private static byte[] verified(BlockId block, byte[] piece) {
    if (piece.length < Integer.BYTES || ByteBuffer.wrap(piece).getInt() != checksum(piece)) {
      throw new FabricException(block + " is damaged");
    }
    return piece;
  }

  private static int checksum(byte[] piece) {
    return Seal.checksum(ByteBuffer.wrap(piece).position(Integer.BYTES));
  }

  private final class Writer extends OutputStream {
    private final long id;
    private final ByteArrayOutputStream piece = new ByteArrayOutputStream();
    private @Nullable OutputStream packer;
    private long length;

    Writer(long id) {
      this.id = id;
    }

    @Override
    public void write(int value) throws IOException {
      write(new byte[] {(byte) value}, 0, 1);
    }

    @Override
    public void write(byte[] bytes, int offset, int count) throws IOException {
      for (int done = 0; done < count; ) {
        if (packer == null) {
          piece.writeBytes(new byte[Integer.BYTES]);
          packer = env.serializerManager().wrapStream(blockId(id, 0), piece);
        }
        int part = (int) Math.min(count - done, PIECE - length % PIECE);
        packer.write(bytes, offset + done, part);
        done += part;
        length += part;
        if (length % PIECE == 0) {
          store();
        }
      }
    }

    void store() throws IOException {
      if (packer != null) {
        packer.close();
        packer = null;
        byte[] bytes = piece.toByteArray();
        piece.reset();
        put(
            blockId(id, (int) ((length - 1) / PIECE)),
            ByteBuffer.wrap(bytes).putInt(checksum(bytes)).array());
      }
    }
  }

  private final class Reader extends ChunkedInput {
    private final long id;
    private final int count;
    private int next;
    private InputStream piece = InputStream.nullInputStream();

    Reader(long id, int count) {
      this.id = id;
      this.count = count;
    }

    @Override
    public int read(byte[] target, int offset, int length) throws IOException {
      int found = piece.read(target, offset, length);
      while (found < 0 && next < count) {
        piece.close();
        BlockId block = blockId(id, next++);
        byte[] bytes = load(block);
        piece =
            env.serializerManager()
                .wrapStream(
                    block,
                    new ByteArrayInputStream(bytes, Integer.BYTES, bytes.length - Integer.BYTES));
        found = piece.read(target, offset, length);
      }
      return found;
    }

    @Override
    public void close() throws IOException {
      piece.close();
    }
  }
}
