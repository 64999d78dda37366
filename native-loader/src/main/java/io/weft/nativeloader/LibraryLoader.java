package io.weft.nativeloader;

import com.sun.jna.Library;
import com.sun.jna.Native;
import com.sun.jna.NativeLibrary;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Set;
import java.util.TreeSet;

/** Finds a native library and binds it to a JNA interface. */
public final class LibraryLoader {
  private final List<Path> searchPath;

  /** The folders of {@code searchPath} are tried in order, and then the system's. */
  public LibraryLoader(List<Path> searchPath) {
    this.searchPath = List.copyOf(searchPath);
  }

  /**
   * Loads {@code fileName} and resolves a symbol for every method of {@code api}, so that a library
   * that is too old fails here and not in the middle of a job.
   */
  public <T extends Library> T load(String fileName, Class<T> api) throws NativeLibraryException {
    String location = locate(fileName);
    try {
      T binding = Native.load(location, api);
      List<String> missing = missingSymbols(binding, api);
      if (!missing.isEmpty()) {
        throw new NativeLibraryException(location + " lacks the symbols " + missing, null);
      }
      return binding;
    } catch (LinkageError e) {
      // Also reached when JNA cannot load its own stub, as from a noexec temporary folder.
      throw new NativeLibraryException(
          "cannot load %s (searched %s, then the system's paths): %s"
              .formatted(location, searchPath, e.getMessage()),
          e);
    }
  }

  private String locate(String fileName) {
    for (Path folder : searchPath) {
      Path candidate = folder.resolve(fileName);
      if (Files.isRegularFile(candidate)) {
        return candidate.toAbsolutePath().toString();
      }
    }
    return fileName;
  }

  private static List<String> missingSymbols(Library binding, Class<?> api) {
    NativeLibrary library =
        ((Library.Handler) java.lang.reflect.Proxy.getInvocationHandler(binding))
            .getNativeLibrary();
    Set<String> missing = new TreeSet<>();
    for (Method method : api.getMethods()) {
      if (Modifier.isAbstract(method.getModifiers())) {
        try {
          library.getFunction(method.getName());
        } catch (UnsatisfiedLinkError e) {
          missing.add(method.getName());
        }
      }
    }
    return List.copyOf(missing);
  }
}
