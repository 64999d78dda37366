package io.weft.fabric.team;

import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.function.BooleanSupplier;

/** Memory that its own member has closed, kept for as long as other members may still use it. */
final class Lingering {
  private record Item(BooleanSupplier isUnused, Runnable free) {}

  private final Queue<Item> items = new ConcurrentLinkedQueue<>();

  /** {@code isUnused} must not block, and {@code free} runs once. */
  void add(BooleanSupplier isUnused, Runnable free) {
    if (isUnused.getAsBoolean()) {
      free.run();
    } else {
      items.add(new Item(isUnused, free));
    }
  }

  /** Returns whether anything was freed. */
  synchronized boolean freeUnused() {
    boolean freed = false;
    for (var each = items.iterator(); each.hasNext(); ) {
      Item item = each.next();
      if (item.isUnused().getAsBoolean()) {
        each.remove();
        item.free().run();
        freed = true;
      }
    }
    return freed;
  }
}
