package io.weft.spark.share.batches;

import io.weft.arrow.DeviceBatch;
import io.weft.arrow.SharedBatch;
import io.weft.arrow.device.DeviceColumns;
import io.weft.arrow.share.BatchId;
import io.weft.arrow.share.Batches;
import java.lang.reflect.Constructor;
import java.lang.reflect.Field;

/** Between a {@link DeviceBatch} and its columns, which the public API must not show. */
public final class DeviceBatchInternals {
  private static final Field USE;
  private static final Constructor<DeviceBatch> OF_USE;

  static {
    try {
      USE = DeviceBatch.class.getDeclaredField("use");
      OF_USE = DeviceBatch.class.getDeclaredConstructor(DeviceColumns.Use.class);
    } catch (ReflectiveOperationException e) {
      throw new LinkageError("DeviceBatch has changed", e);
    }
    USE.setAccessible(true);
    OF_USE.setAccessible(true);
  }

  private DeviceBatchInternals() {}

  /** As {@link DeviceBatch#share}, for a broadcast, so that no job finds and releases it. */
  public static SharedBatch shareUnlisted(DeviceBatch batch) {
    Batches batches = Batches.current();
    BatchId id = batches.onDevice().share(useOf(batch), batches.scope());
    batch.close();
    return SharedBatch.fromBytes(id.toBytes());
  }

  static DeviceColumns.Use useOf(DeviceBatch batch) {
    try {
      return (DeviceColumns.Use) USE.get(batch);
    } catch (IllegalAccessException e) {
      throw new LinkageError("the field was made accessible", e);
    }
  }

  /** Takes over the use. */
  static DeviceBatch batchOf(DeviceColumns.Use use) {
    try {
      return OF_USE.newInstance(use);
    } catch (ReflectiveOperationException e) {
      use.close();
      throw new IllegalStateException("cannot make a device batch", e);
    }
  }
}
