package io.weft.spark;

import static org.assertj.core.api.Assertions.assertThat;

import io.weft.arrow.format.BatchLayout;
import io.weft.arrow.share.BatchId;
import io.weft.arrow.testing.SampleBatches;
import io.weft.fabric.heap.Guard;
import io.weft.fabric.lease.ObjectId;
import io.weft.fabric.rank.Changes;
import io.weft.fabric.rank.Member;
import io.weft.fabric.rank.Rank;
import io.weft.fabric.testing.Damage;
import io.weft.spark.net.DriverRpc;
import io.weft.spark.net.IoCipher;
import io.weft.spark.shuffle.format.BlockRange;
import io.weft.spark.shuffle.format.FetchReply;
import io.weft.spark.shuffle.format.FetchRequest;
import io.weft.spark.shuffle.format.Frame;
import io.weft.spark.shuffle.format.FrameIndex;
import io.weft.spark.shuffle.format.FramePacker;
import io.weft.spark.shuffle.format.HeapLocation;
import io.weft.spark.shuffle.format.LocateMessages;
import java.io.Serializable;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.PropertyDefaults;
import net.jqwik.api.ShrinkingMode;
import org.apache.spark.SparkConf;

/** Damaged messages give an exception, and never an error or a huge allocation. */
@PropertyDefaults(tries = 10, shrinking = ShrinkingMode.OFF)
class ParserFuzzTest {
  private static final FramePacker PACKER = new FramePacker(new SparkConf(), IoCipher.NONE);
  private static final Rank RANK = new Rank("7");

  private record Carrying(Serializable content) implements DriverRpc.Notice {}

  private static byte[] bytesOf(ByteBuffer buffer) {
    return Arrays.copyOf(buffer.array(), buffer.limit());
  }

  @Property(seed = "1")
  void theDirectorysMessages(@ForAll long seed) {
    Member member =
        new Member(
            RANK,
            Map.of("shm", "a b"),
            Map.of(1, new Member.Exported(8, Map.of("shm", "key"))),
            8,
            0);
    DriverRpc.Handlers driver = new DriverRpc.Handlers();
    driver.listen(Carrying.class, notice -> {});
    for (Serializable content : List.of(member, new Changes(3, List.of(RANK), List.of(RANK)))) {
      DriverRpc.over(
              message -> {
                Damage.assertWithstood(message, seed, driver::answer);
                return driver.answer(message);
              })
          .tell(new Carrying(content));
    }
  }

  @Property(seed = "2")
  void theShufflesMessages(@ForAll long seed) {
    Damage.assertWithstood(
        bytesOf(new FetchRequest(1, List.of(BlockRange.of(2, 3))).encode()),
        seed,
        bytes -> FetchRequest.decode(ByteBuffer.wrap(bytes)));
    HeapLocation location = new HeapLocation(new Guard(1, 8, 2), new FrameIndex.Place(2, 64, 4));
    Damage.assertWithstood(
        bytesOf(LocateMessages.reply(Map.of(5L, Optional.of(location), 6L, Optional.empty()))),
        seed,
        bytes -> LocateMessages.readReply(ByteBuffer.wrap(bytes)));

    Frame packed = new Frame();
    PACKER.pack(new byte[500], 500, packed);
    FetchReply.Builder builder = new FetchReply.Builder(false);
    builder.add(0, packed);
    builder.add(1, packed);
    Damage.assertWithstood(
        bytesOf(builder.build(2, 0)),
        seed,
        bytes -> {
          FetchReply reply = new FetchReply(ByteBuffer.wrap(bytes), 2, PACKER);
          for (Frame frame = new Frame(); reply.next(frame); ) {
            assertThat(frame.buffer()).isEqualTo(ByteBuffer.allocate(500));
          }
        });
  }

  @Property(seed = "3")
  void aBatchsDescriptorAndLayout(@ForAll long seed) {
    Damage.assertWithstood(
        new BatchId(new ObjectId(RANK, 1, 2), 3, 4, false).toBytes(), seed, BatchId::fromBytes);
    Damage.assertWithstood(
        new BatchLayout(0, SampleBatches.everyType(), List.of(), List.of()).toBytes(),
        seed,
        BatchLayout::fromBytes);
  }
}
