package io.weft.nativeloader.testing;

import static org.assertj.core.api.Assertions.assertThat;

import com.sun.jna.Library;
import io.weft.nativeloader.LibraryLoader;
import io.weft.nativeloader.NativeLibraryException;
import io.weft.nativeloader.ucx.Ucp;
import java.io.IOException;
import java.io.InputStream;
import java.io.Serializable;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.Stream;

/**
 * A stand-in for a vendor's library, built from C in a folder of its own, and so with a state of
 * its own. In a task, it speaks to that executor's copy.
 */
public record StandIn(String folder, String library) implements Serializable {
  /** See {@code control.c}. */
  public interface Control extends Library {
    void stand_in_fail(String call, int code);

    long stand_in_counter(String name);
  }

  private static final String CUDA = "libcuda.so.1";
  private static final String HIP = "libamdhip64.so.5";
  private static final Map<List<String>, byte[]> BUILT = new ConcurrentHashMap<>();

  /** {@code name} is {@code cuda} or {@code hip}. The former has DOCA's libraries beside it. */
  public static StandIn gpu(String name, Path folder) {
    hide(folder, name.equals("hip") ? CUDA : HIP);
    if (name.equals("hip")) {
      return build(folder, HIP, Toolchain.hipFlags(), "gpu.c", "memory.c", "streams.c", "hip.c");
    }
    StandIn cuda =
        build(
            folder,
            CUDA,
            Toolchain.cudaFlags(),
            "gpu.c",
            "memory.c",
            "streams.c",
            "cuda.c",
            "doca.c");
    try {
      for (String part : List.of("common", "dma", "gpunetio")) {
        Files.createSymbolicLink(folder.resolve("libdoca_" + part + ".so"), Path.of(cuda.library));
      }
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    return cuda;
  }

  /** Puts a broken library in front of the system's, and of any that an earlier test loaded. */
  public static void hide(Path folder, String library) {
    try {
      Files.writeString(Files.createDirectories(folder).resolve(library), "not a library");
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  public static StandIn memFabric(Path folder, String... flags) {
    return build(folder, "libmf_smem.so", List.of(flags), "smem.c");
  }

  /** The system's UCX, but for what the flags change; see {@code ucp.c}. */
  public static StandIn ucx(Path folder, String... flags) {
    Toolchain.ucxHome("system");
    return build(
        folder,
        Ucp.LIBRARY,
        Stream.concat(Stream.of("-Wl,--no-as-needed", "-lucp"), Stream.of(flags)).toList(),
        "ucp.c");
  }

  public LibraryLoader loader() {
    return new LibraryLoader(List.of(Path.of(folder)));
  }

  /** From now on; a code of zero ends that. */
  public void fail(String call, int code) {
    control().stand_in_fail(call, code);
  }

  public long counter(String name) {
    return control().stand_in_counter(name);
  }

  private Control control() {
    try {
      return loader().load(library, Control.class);
    } catch (NativeLibraryException e) {
      throw new AssertionError(e);
    }
  }

  private static StandIn build(Path folder, String library, List<String> flags, String... sources) {
    List<String> arguments = Stream.concat(flags.stream(), Stream.of(sources)).toList();
    try {
      if (!BUILT.containsKey(arguments)) {
        Path work = Files.createDirectories(folder.resolve("sources"));
        for (String file :
            Stream.concat(Stream.of("gpu.h", "control.c"), Stream.of(sources)).toList()) {
          try (InputStream source = StandIn.class.getResourceAsStream("/stand-ins/" + file)) {
            Files.copy(source, work.resolve(file), StandardCopyOption.REPLACE_EXISTING);
          }
        }
        // -Bsymbolic, or one stand-in would call another's functions of the same name.
        Toolchain.Result result =
            Toolchain.gcc(
                work,
                arguments,
                "control.c",
                "-shared",
                "-fPIC",
                "-pthread",
                "-Wl,-Bsymbolic",
                "-o",
                library);
        assertThat(result.succeeded()).as(result.output()).isTrue();
        BUILT.put(arguments, Files.readAllBytes(work.resolve(library)));
      }
      Files.write(Files.createDirectories(folder).resolve(library), BUILT.get(arguments));
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    return new StandIn(folder.toString(), library);
  }
}
