package io.weft.spark.python;

import io.weft.arrow.share.BatchId;
import io.weft.spark.plugin.WeftRuntime;
import io.weft.spark.python.desk.HostValueDesk;
import java.util.Optional;

/** This host's one copy of the value that a key names, as the driver records it. */
record HostValue(WeftRuntime runtime, String key) {
  HostValueDesk.Reply find() {
    return ask(HostValueDesk.Kind.FIND, Optional.empty());
  }

  void put(BatchId value) {
    ask(HostValueDesk.Kind.PUT, Optional.of(value));
  }

  /** Lets another process make the value. */
  void giveUpClaim() {
    ask(HostValueDesk.Kind.DROP, Optional.empty());
  }

  void drop(BatchId value) {
    ask(HostValueDesk.Kind.DROP, Optional.of(value));
    runtime.leases().release(value.object());
  }

  void dropOnEveryHost() {
    ask(HostValueDesk.Kind.FORGET, Optional.empty())
        .values()
        .forEach(value -> runtime.leases().release(value.object()));
  }

  private HostValueDesk.Reply ask(HostValueDesk.Kind kind, Optional<BatchId> value) {
    return HostValueDesk.ask(runtime.driver(), runtime.fabric(), kind, key, value);
  }
}
