package io.weft.fabric.team;

import io.weft.fabric.Team;
import io.weft.fabric.memory.Atomic;
import java.nio.ByteBuffer;

/** Each member's few bytes for the others. The version is odd while they are being replaced. */
final class UserContexts {
  private static final int CAPACITY = Integer.BYTES + Team.MAX_USER_CONTEXT;

  private final Members members;
  private final Copy[] control;

  UserContexts(Members members, Copy[] control) {
    this.members = members;
    this.control = control;
  }

  synchronized void set(byte[] value) {
    if (value.length > Team.MAX_USER_CONTEXT) {
      throw new IllegalArgumentException(
          "a user context holds at most " + Team.MAX_USER_CONTEXT + " bytes, not " + value.length);
    }
    int self = members.rank();
    ByteBuffer bytes = ByteBuffer.allocate(CAPACITY).putInt(value.length).put(value).flip();
    version(self, Atomic.add(1));
    members.await(self, control[self].put(ControlLayout.USER_CONTEXT, bytes));
    version(self, Atomic.add(1));
  }

  byte[] get(int member) {
    ByteBuffer bytes = ByteBuffer.allocate(CAPACITY);
    if (!members.waiter().until(() -> readWhole(member, bytes), () -> false)) {
      throw members.silent(member);
    }
    byte[] value = new byte[bytes.getInt()];
    bytes.get(value);
    return value;
  }

  private boolean readWhole(int member, ByteBuffer bytes) {
    long before = version(member, Atomic.READ);
    members.await(member, control[member].get(ControlLayout.USER_CONTEXT, bytes));
    return before % 2 == 0 && version(member, Atomic.READ) == before;
  }

  private long version(int member, Atomic atomic) {
    return members.await(member, control[member].apply(ControlLayout.USER_CONTEXT_VERSION, atomic));
  }
}
