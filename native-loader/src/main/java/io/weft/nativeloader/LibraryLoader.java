package io.weft.nativeloader;

import com.sun.jna.Library;
import com.sun.jna.Native;
import com.sun.jna.NativeLibrary;
import com.sun.jna.Pointer;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.Collectors;

/** Finds a native library and binds it to a JNA interface. */
public final class LibraryLoader {
  /** JNA unloads a library that is garbage collected, though its threads may still run. */
  private static final Set<NativeLibrary> LOADED = ConcurrentHashMap.newKeySet();

  private static final int RTLD_NOW_AND_GLOBAL = 0x102;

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
    return load(fileName, api, Map.of());
  }

  /** As {@link #load}, with the library's own imports resolved at once and not on first use. */
  public <T extends Library> T loadBound(String fileName, Class<T> api)
      throws NativeLibraryException {
    // With equal options, JNA would answer a bare name with any file of that name that it has
    // loaded.
    return load(
        fileName,
        api,
        Map.of(Library.OPTION_OPEN_FLAGS, RTLD_NOW_AND_GLOBAL, "location", locate(fileName)));
  }

  public static long addressOf(Library binding, String function) {
    return Pointer.nativeValue(libraryOf(binding).getFunction(function));
  }

  private static NativeLibrary libraryOf(Library binding) {
    return ((Library.Handler) java.lang.reflect.Proxy.getInvocationHandler(binding))
        .getNativeLibrary();
  }

  private <T extends Library> T load(String fileName, Class<T> api, Map<String, ?> options)
      throws NativeLibraryException {
    String location = locate(fileName);
    try {
      T binding = Native.load(location, api, options);
      NativeLibrary library = libraryOf(binding);
      LOADED.add(library);
      List<String> missing = missingSymbols(library, api);
      if (!missing.isEmpty()) {
        throw new NativeLibraryException(location + " lacks the symbols " + missing, null);
      }
      return binding;
    } catch (LinkageError e) {
      // Also reached when JNA cannot load its own stub, as from a noexec temporary folder.
      throw cannotLoad(location, e);
    }
  }

  /** Loads {@code fileName} if it is on the search path, for a library that needs it. */
  public void preload(String fileName) throws NativeLibraryException {
    try {
      if (isOnSearchPath(fileName)) {
        LOADED.add(NativeLibrary.getInstance(locate(fileName)));
      }
    } catch (LinkageError e) {
      throw cannotLoad(locate(fileName), e);
    }
  }

  /** The first of these names that the search path has, or else the system; or else the first. */
  public String choose(List<String> fileNames) {
    return fileNames.stream()
        .filter(this::isOnSearchPath)
        .findFirst()
        .or(() -> fileNames.stream().filter(LibraryLoader::systemHas).findFirst())
        .orElse(fileNames.get(0));
  }

  /** The file on the search path, or else the bare name. */
  public String locate(String fileName) {
    for (Path folder : searchPath) {
      Path candidate = folder.resolve(fileName);
      if (Files.isRegularFile(candidate)) {
        return candidate.toAbsolutePath().toString();
      }
    }
    return fileName;
  }

  private boolean isOnSearchPath(String fileName) {
    return !locate(fileName).equals(fileName);
  }

  private static boolean systemHas(String fileName) {
    try {
      LOADED.add(NativeLibrary.getInstance(fileName));
      return true;
    } catch (LinkageError e) {
      return false;
    }
  }

  private NativeLibraryException cannotLoad(String location, LinkageError cause) {
    // JNA goes on to list every place that it tried.
    String reason =
        String.valueOf(cause.getMessage()).lines().limit(2).collect(Collectors.joining(" "));
    return new NativeLibraryException(
        "cannot load %s (searched %s, then the system's paths): %s"
            .formatted(location, searchPath, reason),
        cause);
  }

  private static List<String> missingSymbols(NativeLibrary library, Class<?> api) {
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
