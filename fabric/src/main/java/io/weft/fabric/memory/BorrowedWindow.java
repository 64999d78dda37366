package io.weft.fabric.memory;

import java.nio.ByteBuffer;

/** A window that someone else closes. */
public record BorrowedWindow(Window lent) implements Window {
  @Override
  public long size() {
    return lent.size();
  }

  @Override
  public void get(long offset, ByteBuffer target) {
    lent.get(offset, target);
  }

  @Override
  public void put(long offset, ByteBuffer source) {
    lent.put(offset, source);
  }

  @Override
  public void close() {}
}
