package io.weft.spark.broadcast.store;

import java.io.IOException;
import java.io.OutputStream;

/** A value's bytes, to be written once. */
@FunctionalInterface
public interface Payload {
  void writeTo(OutputStream out) throws IOException;
}
