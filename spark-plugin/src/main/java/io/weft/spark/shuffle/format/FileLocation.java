package io.weft.spark.shuffle.format;

import java.io.File;

/**
 * A file in its owner's local folders. Its random name means the same file wherever it is found.
 */
public record FileLocation(File file, FrameIndex.Place index) implements OutputLocation {
  /** The caller closes the result. */
  public OutputBytes open() {
    return new OutputFileReader(file);
  }
}
