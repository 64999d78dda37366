package io.weft.fabric.transport;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import io.weft.fabric.FabricException;
import io.weft.fabric.heap.Block;
import io.weft.fabric.heap.Guard;
import io.weft.fabric.heap.MemoryBudget;
import io.weft.fabric.memory.RegionGoneException;
import io.weft.fabric.memory.Window;
import io.weft.fabric.rank.Fabric;
import io.weft.fabric.rank.LocalDirectory;
import io.weft.fabric.rank.Peer;
import io.weft.fabric.rank.PeerLostException;
import io.weft.fabric.rank.Rank;
import io.weft.fabric.testing.Bytes;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** What every transport must do. A subclass supplies the transport. */
@Timeout(60)
public abstract class TransportConformance {
  private static final Fabric.Upkeep EAGER =
      new Fabric.Upkeep(Duration.ofMillis(20), Duration.ofHours(1));

  private final LocalDirectory directory = new LocalDirectory();
  private final List<Fabric> joined = new ArrayList<>();
  protected Fabric owner;
  protected Fabric reader;
  protected Peer peer;

  protected abstract Transport startTransport() throws Exception;

  protected Fabric join(String name) throws Exception {
    Fabric fabric =
        Fabric.join(
            new Rank(name),
            List.of(startTransport()),
            MemoryBudget.fixed(256 << 20),
            directory,
            EAGER);
    joined.add(fabric);
    return fabric;
  }

  @BeforeEach
  void joinTwoRanks() throws Exception {
    owner = join("owner");
    reader = join("reader");
    peer = reader.peer(new Rank("owner"));
  }

  @AfterEach
  void leave() {
    joined.forEach(Fabric::close);
  }

  @ParameterizedTest
  @ValueSource(ints = {1, 7, 4096, 65_537, 9_000_001})
  void getsAndPutsCarryExactlyTheirBytes(int length) throws Exception {
    Block block = owner.heap().allocate(length + 2);
    byte[] expected = Bytes.random(1, length + 2);
    block.put(0, ByteBuffer.wrap(expected));
    Window window = peer.window(block.regionId());

    byte[] got = new byte[length + 2];
    window.get(block.offset(), ByteBuffer.wrap(got));
    assertThat(Arrays.mismatch(got, expected)).isEqualTo(-1);

    byte[] update = Bytes.random(2, length);
    window.put(block.offset() + 1, ByteBuffer.wrap(update));
    System.arraycopy(update, 0, expected, 1, length);
    block.get(0, ByteBuffer.wrap(got));
    assertThat(Arrays.mismatch(got, expected)).isEqualTo(-1);
  }

  @Test
  void takesEveryKindOfBufferAndLeavesItsPositionAlone() throws Exception {
    Block block = owner.heap().allocate(64);
    Window window = peer.window(block.regionId());
    ByteBuffer source = ByteBuffer.wrap(Bytes.random(3, 64)).slice(8, 40).position(4);
    ByteBuffer direct = ByteBuffer.allocateDirect(50).position(14);

    window.put(block.offset(), source.asReadOnlyBuffer());
    window.get(block.offset(), direct);
    window.put(block.offset() + 1, direct);
    ByteBuffer target = ByteBuffer.allocate(60).slice(10, 40).position(4);
    window.get(block.offset() + 1, target);

    assertThat(direct.position()).isEqualTo(14);
    assertThat(target.position()).isEqualTo(4);
    assertThat(target).isEqualTo(source);
  }

  @Test
  void manyCopiesCanBeUnderWayAtOnce() throws Exception {
    Block block = owner.heap().allocate(100 * 1000);
    Window window = peer.window(block.regionId());
    byte[] sent = Bytes.random(4, 100 * 1000);
    byte[] got = new byte[sent.length];
    IntStream.range(0, 100)
        .mapToObj(
            i -> window.putAsync(block.offset() + i * 1000, ByteBuffer.wrap(sent, i * 1000, 1000)))
        .toList()
        .forEach(CompletableFuture::join);
    IntStream.range(0, 100)
        .mapToObj(
            i -> window.getAsync(block.offset() + i * 1000, ByteBuffer.wrap(got, i * 1000, 1000)))
        .toList()
        .forEach(CompletableFuture::join);
    assertThat(got).isEqualTo(sent);
  }

  @Test
  void rangesOutsideTheRegionAreRefused() throws Exception {
    Window window = peer.window(owner.heap().allocate(64).regionId());
    for (long offset : new long[] {-1, window.size() - 7, Long.MAX_VALUE}) {
      assertThatThrownBy(() -> window.get(offset, ByteBuffer.allocate(8)))
          .isInstanceOf(IndexOutOfBoundsException.class);
      assertThatThrownBy(() -> window.put(offset, ByteBuffer.allocate(8)))
          .isInstanceOf(IndexOutOfBoundsException.class);
    }
  }

  @Test
  void aPeerSeesThatAGuardWasRevokedEvenOnceItsWordIsReused() throws Exception {
    Guard first = owner.guards().issue();
    assertThat(peer.isIntact(first)).isTrue();
    owner.guards().revoke(first);
    assertThat(peer.isIntact(first)).isFalse();

    Guard second = owner.guards().issue();
    owner.guards().revoke(first);
    assertThat(second.offset()).isEqualTo(first.offset());
    assertThat(peer.isIntact(first)).isFalse();
    assertThat(peer.isIntact(second)).isTrue();
  }

  @Test
  void aRankCanJoinAfterOthersHaveStarted() throws Exception {
    Block block = owner.heap().allocate(8);
    peer.window(block.regionId()).putSignal(block.offset(), 42);
    Peer fromLate = join("late").peer(new Rank("owner"));
    assertThat(fromLate.window(block.regionId()).getSignal(block.offset())).isEqualTo(42);
  }

  @Test
  void aRetiredRegionIsAnExceptionAndItsIdIsNotReused() throws Exception {
    Block block = owner.heap().allocate(8);
    peer.window(block.regionId()).getSignal(0);
    owner.heap().free(block);
    owner.heap().retireIdle(Duration.ZERO);
    assertThat(owner.heap().allocate(8).regionId()).isNotEqualTo(block.regionId());
    await()
        .untilAsserted(
            () ->
                assertThatThrownBy(() -> peer.window(block.regionId()).getSignal(0))
                    .isInstanceOf(RegionGoneException.class));
  }

  @Test
  void aRankThatLeftIsAnException() throws Exception {
    Block block = owner.heap().allocate(8);
    peer.window(block.regionId()).getSignal(0);
    owner.close();
    await()
        .untilAsserted(
            () ->
                assertThatThrownBy(() -> peer.window(block.regionId()).getSignal(0))
                    .isInstanceOf(FabricException.class));
    assertThat(reader.isMember(new Rank("owner"))).isFalse();
    assertThatThrownBy(() -> reader.peer(new Rank("owner"))).isInstanceOf(PeerLostException.class);
  }

  @Test
  void closingUnderRunningCopiesEndsThemWithAnException() throws Exception {
    Block block = owner.heap().allocate(1 << 20);
    Window window = peer.window(block.regionId());
    CountDownLatch copying = new CountDownLatch(1);
    CompletableFuture<Void> copies =
        CompletableFuture.runAsync(
            () -> {
              ByteBuffer target = ByteBuffer.allocate(1 << 20);
              while (true) {
                window.get(block.offset(), target);
                copying.countDown();
              }
            });
    copying.await();
    reader.close();
    assertThatThrownBy(copies::join).hasCauseInstanceOf(FabricException.class);
  }
}
