package io.weft.spark.python;

import java.io.File;
import java.net.URISyntaxException;
import java.security.CodeSource;
import java.util.Optional;
import org.apache.spark.SparkConf;

/** Lets PySpark import the module in Weft's jar, as {@code --py-files} would. */
public final class PythonPath {
  private static final String PY_FILES = "spark.submit.pyFiles";

  private PythonPath() {}

  /**
   * PySpark reads the setting once the context has started. Workers find the jar if {@code --jars}
   * brought it.
   */
  public static void addOwnJar(SparkConf conf) {
    String others = conf.get(PY_FILES, "");
    ownJar()
        .filter(jar -> !others.contains(jar.getName()))
        .ifPresent(
            jar -> conf.set(PY_FILES, others.isBlank() ? jar.getPath() : others + "," + jar));
  }

  private static Optional<File> ownJar() {
    // Not an application's own jar that includes Weft, which may be large.
    return ownCode().filter(file -> file.isFile() && file.getName().contains("weft-spark"));
  }

  /** The jar or the folder that holds Weft's classes, and so the module. */
  static Optional<File> ownCode() {
    CodeSource source = PythonPath.class.getProtectionDomain().getCodeSource();
    try {
      return source == null
          ? Optional.empty()
          : Optional.of(new File(source.getLocation().toURI()));
    } catch (URISyntaxException | IllegalArgumentException notAFile) {
      return Optional.empty();
    }
  }
}
