package io.weft.fabric.conformance;

import io.weft.fabric.FabricException;
import io.weft.fabric.heap.Guard;
import io.weft.fabric.memory.RegionGoneException;
import io.weft.fabric.memory.Window;
import io.weft.fabric.rank.Fabric;
import io.weft.fabric.rank.Peer;
import io.weft.fabric.rank.PeerLostException;
import io.weft.fabric.rank.Rank;
import io.weft.fabric.rank.Route;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.Arrays;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.function.UnaryOperator;
import java.util.stream.IntStream;

/** The reader's side of the checks. A failed one throws, and says what it expected. */
public final class Conformance {
  /** They can run in this order on one pair of ranks. */
  public enum Check {
    GETS_AND_PUTS_CARRY_EXACTLY_THEIR_BYTES,
    TAKES_EVERY_KIND_OF_BUFFER_AND_LEAVES_ITS_POSITION_ALONE,
    MANY_COPIES_CAN_BE_UNDER_WAY_AT_ONCE,
    RANGES_OUTSIDE_THE_REGION_ARE_REFUSED,
    A_REVOKED_GUARD_SHOWS_EVEN_ONCE_ITS_WORD_IS_REUSED,
    CLOSING_A_WINDOW_ENDS_RUNNING_COPIES,
    A_RETIRED_REGION_IS_AN_EXCEPTION_AND_ITS_ID_IS_NOT_REUSED,
    A_RANK_THAT_LEFT_IS_AN_EXCEPTION
  }

  /** Where a block of the owner's lies. */
  public record Place(int regionId, long offset, Window window) {}

  /** Quick enough for the checks that wait for it. */
  public static final Fabric.Upkeep UPKEEP =
      new Fabric.Upkeep(Duration.ofMillis(20), Duration.ofHours(1));

  private static final Duration PATIENCE = Duration.ofSeconds(20);
  private static final int SEED = 1;

  private final Fabric reader;
  private final Peer peer;
  private final String transport;
  private final UnaryOperator<String> owner;

  /**
   * {@code transport} must carry the blocks, and {@code owner} passes a request to an {@link
   * Owner}.
   */
  public Conformance(Fabric reader, Rank ownerRank, String transport, UnaryOperator<String> owner) {
    this.reader = reader;
    this.peer = reader.peer(ownerRank);
    this.transport = transport;
    this.owner = owner;
  }

  public void run(Check check) {
    Runnable steps =
        switch (check) {
          case GETS_AND_PUTS_CARRY_EXACTLY_THEIR_BYTES ->
              () -> IntStream.of(1, 7, 4096, 65_537, 9_000_001).forEach(this::exactBytes);
          case TAKES_EVERY_KIND_OF_BUFFER_AND_LEAVES_ITS_POSITION_ALONE -> this::everyKindOfBuffer;
          case MANY_COPIES_CAN_BE_UNDER_WAY_AT_ONCE -> this::manyCopies;
          case RANGES_OUTSIDE_THE_REGION_ARE_REFUSED -> this::rangesOutside;
          case A_REVOKED_GUARD_SHOWS_EVEN_ONCE_ITS_WORD_IS_REUSED -> this::revokedGuard;
          case CLOSING_A_WINDOW_ENDS_RUNNING_COPIES -> this::closingUnderCopies;
          case A_RETIRED_REGION_IS_AN_EXCEPTION_AND_ITS_ID_IS_NOT_REUSED -> this::retiredRegion;
          case A_RANK_THAT_LEFT_IS_AN_EXCEPTION -> this::rankThatLeft;
        };
    steps.run();
  }

  /** Has the owner allocate and fill a block. */
  public Place allocate(int length) {
    long[] place = ask("allocate " + length + " " + SEED);
    int regionId = (int) place[0];
    Window window = peer.window(regionId);
    Route route = peer.routeTo(regionId);
    expect(
        route.transport().name().equals(transport),
        "the block to be reached over " + transport + ", but " + route.refusals());
    return new Place(regionId, place[1], window);
  }

  private void exactBytes(int length) {
    Place block = allocate(length + 2);
    byte[] expected = Owner.random(SEED, length + 2);
    byte[] got = new byte[length + 2];
    block.window().get(block.offset(), ByteBuffer.wrap(got));
    expect(Arrays.equals(got, expected), "a get to bring " + got.length + " bytes");

    byte[] update = Owner.random(SEED + 1, length);
    block.window().put(block.offset() + 1, ByteBuffer.wrap(update));
    System.arraycopy(update, 0, expected, 1, length);
    expect(
        ask("checksum " + expected.length)[0] == Owner.checksum(expected),
        "a put to change " + length + " bytes and no other");
  }

  private void everyKindOfBuffer() {
    Place block = allocate(64);
    Window window = block.window();
    ByteBuffer source = ByteBuffer.wrap(Owner.random(SEED + 1, 64)).slice(8, 40).position(4);
    ByteBuffer direct = ByteBuffer.allocateDirect(50).position(14);
    window.put(block.offset(), source.asReadOnlyBuffer());
    window.get(block.offset(), direct);
    window.put(block.offset() + 1, direct);
    ByteBuffer target = ByteBuffer.allocate(60).slice(10, 40).position(4);
    window.get(block.offset() + 1, target);
    expect(direct.position() == 14 && target.position() == 4, "positions to stay");
    expect(target.equals(source), "the bytes to survive read-only, direct and sliced buffers");
  }

  private void manyCopies() {
    Place block = allocate(100 * 1000);
    byte[] sent = Owner.random(SEED + 1, 100 * 1000);
    byte[] got = new byte[sent.length];
    IntStream.range(0, 100)
        .mapToObj(
            i ->
                block
                    .window()
                    .putAsync(block.offset() + i * 1000L, ByteBuffer.wrap(sent, i * 1000, 1000)))
        .toList()
        .forEach(CompletableFuture::join);
    IntStream.range(0, 100)
        .mapToObj(
            i ->
                block
                    .window()
                    .getAsync(block.offset() + i * 1000L, ByteBuffer.wrap(got, i * 1000, 1000)))
        .toList()
        .forEach(CompletableFuture::join);
    expect(Arrays.equals(got, sent), "every piece to arrive");
  }

  private void rangesOutside() {
    Window window = allocate(64).window();
    for (long offset : new long[] {-1, window.size() - 7, Long.MAX_VALUE}) {
      expect(
          fails(IndexOutOfBoundsException.class, () -> window.get(offset, ByteBuffer.allocate(8))),
          "no get at " + offset);
      expect(
          fails(IndexOutOfBoundsException.class, () -> window.put(offset, ByteBuffer.allocate(8))),
          "no put at " + offset);
    }
  }

  private void revokedGuard() {
    Guard first = issue();
    expect(peer.isIntact(first), "a new guard to be intact");
    revoke(first);
    expect(!peer.isIntact(first), "a revoked guard to show");
    Guard second = issue();
    revoke(first);
    expect(second.offset() == first.offset(), "the word to be reused");
    expect(!peer.isIntact(first) && peer.isIntact(second), "only the later guard to be intact");
  }

  private void closingUnderCopies() {
    Place block = allocate(1 << 20);
    Window window = peer.open(block.regionId());
    ByteBuffer target = ByteBuffer.allocate(1 << 20);
    window.get(block.offset(), target);
    CompletableFuture<Void> closing =
        CompletableFuture.runAsync(
            window::close, CompletableFuture.delayedExecutor(20, TimeUnit.MILLISECONDS));
    expectToFailSoon(FabricException.class, () -> window.get(block.offset(), target));
    closing.join();
  }

  private void retiredRegion() {
    Place block = allocate(8);
    block.window().getSignal(0);
    ask("retire");
    expect(allocate(8).regionId() != block.regionId(), "a new region to have a new id");
    expectToFailSoon(RegionGoneException.class, () -> peer.window(block.regionId()).getSignal(0));
  }

  private void rankThatLeft() {
    Place block = allocate(8);
    block.window().getSignal(0);
    ask("leave");
    expectToFailSoon(FabricException.class, () -> peer.window(block.regionId()).getSignal(0));
    expect(!reader.isMember(peer.rank()), "the owner to be no member");
    expect(fails(PeerLostException.class, () -> reader.peer(peer.rank())), "no route to the owner");
  }

  private Guard issue() {
    long[] guard = ask("issue");
    return new Guard((int) guard[0], guard[1], guard[2]);
  }

  private void revoke(Guard guard) {
    ask("revoke " + guard.regionId() + " " + guard.offset() + " " + guard.generation());
  }

  private long[] ask(String request) {
    return Arrays.stream(owner.apply(request).split(" ", -1)).mapToLong(Long::parseLong).toArray();
  }

  private static void expectToFailSoon(Class<? extends RuntimeException> failure, Runnable access) {
    long start = System.nanoTime();
    while (!fails(failure, access)) {
      expect(System.nanoTime() - start < PATIENCE.toNanos(), "a " + failure.getSimpleName());
    }
  }

  private static boolean fails(Class<? extends RuntimeException> failure, Runnable access) {
    try {
      access.run();
      return false;
    } catch (RuntimeException e) {
      if (!failure.isInstance(e)) {
        throw e;
      }
      return true;
    }
  }

  private static void expect(boolean holds, String what) {
    if (!holds) {
      throw new IllegalStateException("expected " + what);
    }
  }
}
