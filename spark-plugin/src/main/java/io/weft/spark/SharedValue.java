package io.weft.spark;

import io.weft.fabric.memory.Sizes;
import io.weft.spark.plugin.WeftRuntime;
import io.weft.spark.share.values.ListedValue;
import io.weft.spark.share.values.SharedValueMaster;
import java.time.Instant;
import java.util.Optional;

/** One entry of {@link Weft#sharedValues}: a batch, a Python value or a table. */
public final class SharedValue {
  private final ListedValue value;

  SharedValue(ListedValue value) {
    this.value = value;
  }

  /** The name that it was shared under. */
  public Optional<String> name() {
    return Optional.of(value.name()).filter(name -> !name.isEmpty());
  }

  /** Whether it is a {@link SharedTable}. */
  public boolean isTable() {
    return value.isTable();
  }

  /** The length of all its buffers together. */
  public long sizeInBytes() {
    return value.sizeInBytes();
  }

  /** The id of the executor that holds it, or {@code driver}; empty for a table. */
  public Optional<String> executorId() {
    return Optional.of(value.holder()).filter(holder -> !holder.isEmpty());
  }

  /** The file and line that shared it, and the task if one did. */
  public String origin() {
    return value.origin();
  }

  /** By the clock of the process that shared it. */
  public Instant sharedAt() {
    return Instant.ofEpochMilli(value.sharedAtMillis());
  }

  /** On the driver: as releasing its handle. Harmless if it is already released or lost. */
  public void release() {
    if (WeftRuntime.current().isPresent()) {
      SharedValueMaster.get().release(value.id());
    }
  }

  @Override
  public String toString() {
    return "%s%s of %s, from %s"
        .formatted(
            isTable() ? "table" : "value",
            name().map(name -> " '" + name + "'").orElse(""),
            Sizes.format(sizeInBytes()),
            origin());
  }
}
