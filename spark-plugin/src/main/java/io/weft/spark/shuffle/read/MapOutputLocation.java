package io.weft.spark.shuffle.read;

import static java.util.Objects.requireNonNull;

import io.weft.spark.shuffle.format.HeapLocation;
import org.jspecify.annotations.Nullable;

/** How a map output can be had. Only one in a heap has a location. */
record MapOutputLocation(Kind kind, @Nullable HeapLocation location) {
  static final MapOutputLocation WITH_OWNER = new MapOutputLocation(Kind.OWNER, null);
  static final MapOutputLocation IN_FILES = new MapOutputLocation(Kind.FILES, null);

  enum Kind {
    /** The reader gets it by itself. */
    HEAP,
    /** Its owner must send it. */
    OWNER,
    /** It is in Spark's own files. */
    FILES
  }

  HeapLocation inHeap() {
    return requireNonNull(location);
  }
}
