package io.weft.spark.shuffle.read;

import static java.util.Objects.requireNonNull;

import io.weft.spark.shuffle.format.FileLocation;
import io.weft.spark.shuffle.format.HeapLocation;
import io.weft.spark.shuffle.format.OutputLocation;
import org.jspecify.annotations.Nullable;

/** How a map output can be had. Only one that the reader gets by itself has a location. */
record MapOutputLocation(Kind kind, @Nullable OutputLocation location) {
  static final MapOutputLocation WITH_OWNER = new MapOutputLocation(Kind.OWNER, null);
  static final MapOutputLocation IN_FILES = new MapOutputLocation(Kind.FILES, null);

  enum Kind {
    /** The reader gets it from its owner's heap. */
    HEAP,
    /** The reader opens its owner's file. */
    DISK,
    /** Its owner must send it. */
    OWNER,
    /** It is in Spark's own files. */
    FILES
  }

  HeapLocation inHeap() {
    return (HeapLocation) requireNonNull(location);
  }

  FileLocation onDisk() {
    return (FileLocation) requireNonNull(location);
  }
}
