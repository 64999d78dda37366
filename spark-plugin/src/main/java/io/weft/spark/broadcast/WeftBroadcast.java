package io.weft.spark.broadcast;

import java.io.IOException;
import java.io.ObjectOutputStream;
import org.apache.spark.SparkEnv;
import org.apache.spark.broadcast.Broadcast;
import scala.reflect.ClassTag;

/**
 * A broadcast whose bytes Weft keeps. Subclasses hold only primitives, arrays and class tags, since
 * a job may put one inside a value that Kryo serializes.
 */
public abstract class WeftBroadcast<T> extends Broadcast<T> {
  private static final long serialVersionUID = 1L;

  private final long length;

  WeftBroadcast(long id, long length, ClassTag<T> tag) {
    super(id, tag);
    this.length = length;
  }

  /** Of its bytes. */
  final long length() {
    return length;
  }

  @Override
  public final void doUnpersist(boolean blocking) {
    SparkEnv.get().broadcastManager().unbroadcast(id(), /* removeFromDriver= */ false, blocking);
  }

  @Override
  public void doDestroy(boolean blocking) {
    SparkEnv.get().broadcastManager().unbroadcast(id(), /* removeFromDriver= */ true, blocking);
  }

  /** So that a job that uses a destroyed broadcast fails before it starts, as on stock Spark. */
  private void writeObject(ObjectOutputStream out) throws IOException {
    try {
      assertValid();
    } catch (Exception e) {
      throw new IOException(e);
    }
    out.defaultWriteObject();
  }
}
