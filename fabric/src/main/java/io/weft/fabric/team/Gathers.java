package io.weft.fabric.team;

import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;

/**
 * Exchanges values of any length: each sender fills its outbox, all meet, and all read, until the
 * longest value is through. The first piece is short, and starts with the value's length.
 */
final class Gathers {
  private static final int FIRST_PIECE = 248;

  private final Members members;
  private final Copy[] control;
  private final Barrier barrier;

  Gathers(Members members, Copy[] control, Barrier barrier) {
    this.members = members;
    this.control = control;
    this.barrier = barrier;
  }

  /** Returns every member's value. For one thread at a time. */
  List<byte[]> fromAll(byte[] own, Barrier.Purpose purpose) {
    return gather(own, IntStream.range(0, members.size()).toArray(), Barrier.tag(purpose, 0));
  }

  /** Returns the root's value. For one thread at a time. */
  byte[] fromOne(int root, byte[] own) {
    return gather(own, new int[] {root}, Barrier.tag(Barrier.Purpose.BROADCAST, root)).get(0);
  }

  private List<byte[]> gather(byte[] own, int[] senders, int tag) {
    try {
      ByteBuffer first = ByteBuffer.allocate(Integer.BYTES + FIRST_PIECE).putInt(own.length);
      List<ByteBuffer> firsts =
          Arrays.stream(senders).mapToObj(sender -> ByteBuffer.allocate(first.capacity())).toList();
      exchange(first.put(piece(own, 0, FIRST_PIECE)).clear(), senders, firsts, tag);
      List<byte[]> values = firsts.stream().map(Gathers::startValue).toList();
      int longest = values.stream().mapToInt(value -> value.length).max().orElse(0);
      for (long done = FIRST_PIECE; done < longest; done += ControlLayout.OUTBOX_SIZE) {
        int from = (int) done;
        exchange(
            piece(own, from, ControlLayout.OUTBOX_SIZE),
            senders,
            values.stream().map(value -> piece(value, from, ControlLayout.OUTBOX_SIZE)).toList(),
            tag);
      }
      return values;
    } catch (RuntimeException e) {
      barrier.giveUp(e);
      throw e;
    }
  }

  private void exchange(ByteBuffer piece, int[] senders, List<ByteBuffer> targets, int tag) {
    long outbox = ControlLayout.outbox(barrier.nextEpoch());
    members.await(members.rank(), control[members.rank()].put(outbox, piece));
    barrier.meet(tag);
    List<CompletableFuture<Void>> gets = new ArrayList<>();
    for (int i = 0; i < senders.length; i++) {
      gets.add(control[senders[i]].get(outbox, targets.get(i)));
    }
    for (int i = 0; i < senders.length; i++) {
      members.await(senders[i], gets.get(i));
    }
    barrier.requireOpen();
  }

  private static byte[] startValue(ByteBuffer first) {
    byte[] value = new byte[first.getInt()];
    first.get(value, 0, Math.min(value.length, FIRST_PIECE));
    return value;
  }

  private static ByteBuffer piece(byte[] value, int from, int most) {
    int start = Math.min(from, value.length);
    return ByteBuffer.wrap(value, start, Math.min(most, value.length - start));
  }
}
