package io.weft.fabric.testing;

import static io.weft.fabric.testing.TeamScenario.littleEndian;
import static io.weft.fabric.testing.TeamScenario.next;
import static io.weft.fabric.testing.TeamScenario.previous;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;

import io.weft.fabric.Reach;
import io.weft.fabric.StagingBuffer;
import io.weft.fabric.SymmetricBuffer;
import io.weft.fabric.Team;
import io.weft.fabric.TeamException;
import io.weft.fabric.Timing;
import io.weft.fabric.TransferStream;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.LongBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import java.util.Random;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.locks.LockSupport;
import java.util.function.IntFunction;
import java.util.stream.Stream;

/** Each of a team's operations, and its failures. */
enum OperationScenario implements TeamScenario {
  PUTS_AND_GETS_OF_EVERY_KIND {
    @Override
    public void run(Team team) {
      int length = 5_000_003;
      try (SymmetricBuffer buffer = team.allocate(length + 1000L)) {
        assertThat(buffer.size()).isEqualTo(length + 1000L);
        assertThat(buffer.getLong(next(team), length + 992)).isZero();
        team.barrier();
        int me = team.rank();
        buffer.put(next(team), 1000, ByteBuffer.wrap(Bytes.random(me, length)).asReadOnlyBuffer());
        buffer.putInt(next(team), 1, -me);
        buffer.putLong(next(team), 5, Long.MIN_VALUE + me);
        buffer.putFloat(next(team), 13, me + 0.5f);
        buffer.putDouble(next(team), 17, -me - 0.25);
        buffer.put(next(team), 100, new int[] {9, me, 2}, 1, 2);
        buffer.put(next(team), 200, new long[] {9, me, 2}, 1, 2);
        buffer.put(next(team), 300, new float[] {9, me, 2}, 1, 2);
        buffer.put(next(team), 400, new double[] {9, me, 2}, 1, 2);
        buffer.put(next(team), 500, new byte[] {9, (byte) me, 2}, 1, 2);
        team.barrier();
        for (int member = 0; member < team.size(); member++) {
          assertWrittenBy(buffer, member, Math.floorMod(member - 1, team.size()), length);
        }
      }
    }

    private void assertWrittenBy(SymmetricBuffer buffer, int member, int writer, int length) {
      ByteBuffer found = ByteBuffer.allocateDirect(length + 7).position(7);
      buffer.get(member, 1000, found);
      assertThat(found.equals(ByteBuffer.wrap(Bytes.random(writer, length)))).isTrue();
      assertThat(buffer.getInt(member, 1)).isEqualTo(-writer);
      assertThat(buffer.getLong(member, 5)).isEqualTo(Long.MIN_VALUE + writer);
      assertThat(buffer.getFloat(member, 13)).isEqualTo(writer + 0.5f);
      assertThat(buffer.getDouble(member, 17)).isEqualTo(-writer - 0.25);
      int[] ints = {7, 7, 7};
      buffer.get(member, 100, ints, 1, 2);
      assertThat(ints).containsExactly(7, writer, 2);
      long[] longs = {7, 7, 7};
      buffer.get(member, 200, longs, 1, 2);
      assertThat(longs).containsExactly(7, writer, 2);
      float[] floats = {7, 7, 7};
      buffer.get(member, 300, floats, 1, 2);
      assertThat(floats).containsExactly(7, writer, 2);
      double[] doubles = {7, 7, 7};
      buffer.get(member, 400, doubles, 1, 2);
      assertThat(doubles).containsExactly(7, writer, 2);
      byte[] bytes = {7, 7, 7};
      buffer.get(member, 500, bytes, 1, 2);
      assertThat(bytes).containsExactly(7, writer, 2);
      assertThat(buffer.getLong(member, 200)).as("little-endian, as arrays are").isEqualTo(writer);
    }
  },

  LONG_ARRAYS {
    @Override
    public void run(Team team) {
      int count = 600_001;
      try (SymmetricBuffer buffer = team.allocate(8L * count + 3)) {
        buffer.put(next(team), 3, new Random(team.rank()).longs(count).toArray(), 0, count);
        team.barrier();
        long[] found = new long[count];
        buffer.get(next(team), 3, found, 0, count);
        assertThat(Arrays.equals(found, new Random(team.rank()).longs(count).toArray())).isTrue();
      }
    }
  },

  NON_BLOCKING_OPERATIONS_COMPLETE_AT_QUIET_AND_BARRIER {
    @Override
    public void run(Team team) {
      int count = 600;
      try (SymmetricBuffer buffer = team.allocate(8L * count + 32)) {
        List<CompletableFuture<Void>> puts = new ArrayList<>();
        for (int i = 0; i < count; i++) {
          puts.add(buffer.putLongAsync(next(team), 8L * i, i + team.rank()));
        }
        team.quiet();
        assertThat(puts).allMatch(CompletableFuture::isDone);
        buffer.putDoubleAsync(next(team), 8L * count, 1.5);
        buffer.putFloatAsync(next(team), 8L * count + 8, 2.5f);
        team.barrier();
        assertThat(buffer.getDouble(team.rank(), 8L * count)).isEqualTo(1.5);
        assertThat(buffer.getFloatAsync(next(team), 8L * count + 8).join()).isEqualTo(2.5f);
        assertThat(buffer.getDoubleAsync(next(team), 8L * count).join()).isEqualTo(1.5);
        ByteBuffer all = littleEndian(8 * count);
        buffer.getAsync(team.rank(), 0, all).thenRun(team::quiet).join();
        for (int i = 0; i < count; i++) {
          assertThat(all.getLong(8 * i)).isEqualTo(i + previous(team));
        }
      }
    }
  },

  COLLECTIVES {
    @Override
    public void run(Team team) {
      int[] lengths = {0, 248, 249, 200_000};
      for (int round = 0; round < 2 * lengths.length; round++) {
        int shift = round;
        IntFunction<byte[]> value =
            member -> Bytes.random(member + shift, lengths[(member + shift) % 4]);
        List<byte[]> all = team.allGather(value.apply(team.rank()));
        assertThat(all).hasSize(team.size());
        for (int member = 0; member < team.size(); member++) {
          assertThat(all.get(member)).isEqualTo(value.apply(member));
        }
        int root = round % team.size();
        assertThat(team.broadcast(root, team.rank() == root ? value.apply(root) : null))
            .isEqualTo(value.apply(root));
      }
    }
  },

  DIRECT_VIEWS_WHERE_REACH_PROMISES_THEM {
    @Override
    public void run(Team team) {
      List<LongBuffer> views = new ArrayList<>();
      try (SymmetricBuffer buffer = team.allocate(8L * team.size())) {
        for (int member = 0; member < team.size(); member++) {
          assertThat(team.canReach(member)).isTrue();
          Optional<ByteBuffer> view = buffer.directView(member);
          assertThat(view.isPresent())
              .isEqualTo(team.reach(member).capabilities().contains(Reach.Capability.DIRECT_VIEW));
          if (view.isPresent()) {
            views.add(view.get().asLongBuffer().put(team.rank(), 100 + team.rank()));
          } else {
            buffer.putLong(member, 8L * team.rank(), 100 + team.rank());
          }
        }
        team.barrier();
        LongBuffer own = buffer.directView(team.rank()).orElseThrow().asLongBuffer();
        for (int member = 0; member < team.size(); member++) {
          assertThat(own.get(member)).isEqualTo(100 + member);
        }
        team.barrier();
      }
      try (SymmetricBuffer later = team.allocate(8L * team.size())) {
        System.gc();
        views.forEach(stale -> stale.put(0, stale.get(0) - 1));
        team.barrier();
        assertThat(later.getLong(team.rank(), 0)).as("untouched by stale views").isZero();
      }
    }
  },

  USER_CONTEXTS_ARE_READ_WHOLE {
    @Override
    public void run(Team team) {
      assertThat(team.userContext(next(team))).isEmpty();
      team.barrier();
      for (int round = 1; round <= 100; round++) {
        byte[] value = new byte[10 * round];
        Arrays.fill(value, (byte) round);
        team.setUserContext(value);
        byte[] found = team.userContext(next(team));
        byte[] whole = new byte[found.length];
        Arrays.fill(whole, (byte) (found.length / 10));
        assertThat(found).isEqualTo(whole);
      }
      team.barrier();
      assertThat(team.userContext(next(team))).hasSize(1000);
      assertThatThrownBy(() -> team.setUserContext(new byte[1025])).hasMessageContaining("1024");
    }
  },

  REGISTERED_MEMORY {
    @Override
    public void run(Team team) {
      ByteBuffer memory = ByteBuffer.allocateDirect(72).order(ByteOrder.LITTLE_ENDIAN);
      memory.putLong(8, 1000 + team.rank()).position(8);
      try (SymmetricBuffer buffer = team.register(memory)) {
        assertThat(buffer.size()).isEqualTo(64);
        assertThat(buffer.getLong(next(team), 0)).isEqualTo(1000 + next(team));
        buffer.putLong(next(team), 8, team.rank());
        buffer.fetchAdd(0, 16, 1);
        team.barrier();
        assertThat(memory.getLong(16)).isEqualTo(previous(team));
        assertThat(memory.getLong(24)).isEqualTo(team.rank() == 0 ? team.size() : 0);
        assertThat(buffer.directView(team.rank()).orElseThrow().getLong(0))
            .isEqualTo(1000 + team.rank());
        if (team.rank() == 0) {
          buffer.close();
        }
        team.barrier();
        if (team.rank() != 0) {
          assertThatThrownBy(() -> buffer.putLong(0, 0, -1))
              .hasMessageContainingAll("member 0", "withdrawn");
          buffer.putLongAsync(0, 0, -1);
          assertThatThrownBy(team::quiet).hasMessageContainingAll("non-blocking", "member 0");
        }
        team.barrier();
        assertThat(memory.getLong(8)).isEqualTo(1000 + team.rank());
      }
      assertThatThrownBy(() -> team.register(team.rank() == 1 ? ByteBuffer.allocate(64) : memory))
          .isInstanceOf(TeamException.class)
          .hasMessageContainingAll("member 1", "direct");
    }
  },

  STREAMS_STAGING_AND_TIMINGS {
    @Override
    public void run(Team team) {
      TransferStream stream = team.nextStream();
      assertThat(team.nextStream()).isNotSameAs(stream);
      assertThat(Stream.generate(team::nextStream).limit(8)).contains(stream);
      List<String> events = new CopyOnWriteArrayList<>();
      try (SymmetricBuffer buffer = team.allocate(5000);
          StagingBuffer out = team.borrowStaging(5000);
          StagingBuffer in = team.borrowStaging(5000)) {
        stream.copy(ByteBuffer.wrap(Bytes.random(team.rank(), 5000)), out.bytes());
        stream.put(buffer, next(team), 0, out.bytes());
        stream.barrier();
        stream.get(buffer, team.rank(), 0, in.bytes());
        stream.whenDone(
            failure ->
                events.add(
                    failure
                        + " "
                        + in.bytes().equals(ByteBuffer.wrap(Bytes.random(previous(team), 5000)))));
        stream.synchronize();

        stream.put(buffer, 0, 1, out.bytes());
        CompletableFuture<Void> skipped = stream.put(buffer, 0, 0, out.bytes());
        stream.whenDone(failure -> events.add(failure.getClass().getSimpleName()));
        assertThatThrownBy(stream::synchronize).isInstanceOf(IndexOutOfBoundsException.class);
        assertThat(skipped).isCompletedExceptionally();
        stream.whenDone(failure -> events.add("then " + failure));
        stream.synchronize();
        assertThat(events).containsExactly("null true", "IndexOutOfBoundsException", "then null");
      }
      for (Timing.Kind kind :
          List.of(Timing.Kind.COPY, Timing.Kind.PUT, Timing.Kind.GET, Timing.Kind.ALLOCATE)) {
        Timing timing = team.timings().get(kind);
        assertThat(List.of(timing.count(), timing.bytes())).containsExactly(1L, 5000L);
        assertThat(timing.total()).isPositive();
      }
      try (SymmetricBuffer buffer = team.allocate(8)) {
        stream.whenDone(failure -> LockSupport.parkNanos(50_000_000));
        stream.put(buffer, next(team), 0, littleEndian(8).putLong(0, 9));
        team.barrier();
        assertThat(buffer.getLong(team.rank(), 0)).as("a barrier completes streams").isEqualTo(9);
      }
      StagingBuffer loan = team.borrowStaging(100_000);
      ByteBuffer stale = loan.bytes().putLong(0, 42);
      loan.close();
      assertThatThrownBy(loan::bytes).isInstanceOf(IllegalStateException.class);
      assertThatThrownBy(() -> stale.getLong(0)).isInstanceOf(IndexOutOfBoundsException.class);
      assertThat(team.borrowStaging(131_072).bytes().getLong(0)).as("one size class").isEqualTo(42);
    }
  },

  MISTAKES_ARE_EXCEPTIONS {
    @Override
    public void run(Team team) {
      assertThatThrownBy(() -> team.allocate(team.rank() == 2 ? 65 : 64))
          .hasMessageContainingAll("disagree", "64", "65")
          .isInstanceOfSatisfying(
              TeamException.class, e -> assertThat(e.members()).containsExactly(2));
      assertThatThrownBy(() -> team.allocate(-1)).isInstanceOf(IllegalArgumentException.class);
      assertThatThrownBy(() -> team.allocate(1L << 50)).hasMessageContaining("reached its limit");
      team.allocate(0).close();
      SymmetricBuffer buffer = team.allocate(20);
      for (Runnable outside :
          List.<Runnable>of(
              () -> buffer.getLong(next(team), 13),
              () -> buffer.putInt(next(team), -1, 0),
              () -> buffer.putLong(next(team), Long.MAX_VALUE, 0),
              () -> buffer.getInt(team.size(), 0),
              () -> buffer.fetchAdd(next(team), 16, 1),
              () -> buffer.putAsync(-1, 0, littleEndian(1)),
              () -> buffer.put(next(team), 0, new long[] {1, 1, 1}, 0, 3),
              () -> buffer.get(next(team), 0, new long[1], 1, 1),
              () -> buffer.putWithSignal(next(team), 0, littleEndian(8).putLong(0, 1), 24, 1),
              () -> buffer.directView(team.rank(), 1, 20),
              () -> team.broadcast(team.size(), null))) {
        assertThatThrownBy(outside::run).isInstanceOf(IndexOutOfBoundsException.class);
      }
      assertThatThrownBy(() -> buffer.fetchAdd(next(team), 4, 1))
          .hasMessageContaining("multiple of 8");
      assertThat(buffer.getLong(next(team), 0)).as("nothing was put").isZero();
      buffer.close();
      buffer.close();
      assertThatThrownBy(() -> buffer.getLong(next(team), 0)).hasMessageContaining("closed");
      assertThatThrownBy(() -> buffer.putLong(next(team), 0, 1)).hasMessageContaining("closed");
      assertThatThrownBy(() -> buffer.get(0, 0, littleEndian(1))).hasMessageContaining("closed");
      SymmetricBuffer leftOpen = team.allocate(8);
      team.close();
      assertThatThrownBy(() -> leftOpen.getSignal(0, 0)).isInstanceOf(IllegalStateException.class);
      assertThatThrownBy(team::barrier).isInstanceOf(IllegalStateException.class);
    }
  },

  A_COPY_OUTLASTS_ITS_MEMBER_UNTIL_ALL_HAVE_CLOSED {
    @Override
    public void run(Team team) {
      try (SymmetricBuffer buffer = team.allocate(8)) {
        buffer.putLong(team.rank(), 0, 7 + team.rank());
        team.barrier();
        if (team.rank() == 0) {
          for (int member = 1; member < team.size(); member++) {
            while (team.canReach(member)) {
              LockSupport.parkNanos(1_000_000);
            }
            assertThat(buffer.getLong(member, 0)).isEqualTo(7 + member);
          }
        }
      }
    }
  },

  A_MEMBER_THAT_LEAVES_IS_NAMED {
    @Override
    public void run(Team team) {
      if (team.rank() != 1) {
        assertThatThrownBy(team::barrier)
            .hasMessageContainingAll("member 1 (executor", "left the team")
            .isInstanceOfSatisfying(
                TeamException.class, e -> assertThat(e.members()).containsExactly(1));
        assertThatThrownBy(() -> team.allGather(new byte[0]))
            .hasMessageContaining("earlier collective");
      }
    }
  },

  DIFFERENT_COLLECTIVES_FAIL_ON_EVERY_MEMBER {
    @Override
    public void run(Team team) {
      Throwable failure =
          catchThrowable(team.rank() == 0 ? () -> team.allGather(new byte[1]) : team::barrier);
      assertThat(failure).isInstanceOf(TeamException.class);
      if (team.rank() < 2) {
        assertThat(failure)
            .hasMessageContainingAll("different collectives", "all-gather", "barrier");
      }
    }
  };
}
