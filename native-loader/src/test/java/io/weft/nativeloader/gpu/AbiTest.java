package io.weft.nativeloader.gpu;

import static org.assertj.core.api.Assertions.assertThat;

import com.sun.jna.Library;
import io.weft.nativeloader.testing.Toolchain;
import java.lang.reflect.Field;
import java.lang.reflect.Method;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Locale;
import java.util.function.UnaryOperator;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Has the C compiler check every bound name, type and constant against the vendor's header. */
class AbiTest {
  private static final String INTEGER = "1";
  private static final String POINTER = "5";
  private static final String STRUCT = "12";

  interface Mistaken extends Library {
    int CU_STREAM_NON_BLOCKING = 2;

    int cuMemFree(long address);

    int cuMemAlloc_v2(int[] address, int size);

    int cuInit();
  }

  @TempDir Path folder;

  @Test
  void cuda() throws Exception {
    Toolchain.Result result =
        check(Cuda.Calls.class, "cuda.h", Toolchain.cudaFlags(), name -> name);
    assertThat(result.succeeded()).as(result.output()).isTrue();
  }

  @Test
  void hip() throws Exception {
    Toolchain.Result result =
        check(
            Hip.Calls.class,
            "hip/hip_runtime_api.h",
            Toolchain.hipFlags(),
            name ->
                Pattern.compile("_(.)")
                    .matcher(name.toLowerCase(Locale.ROOT))
                    .replaceAll(letter -> letter.group(1).toUpperCase(Locale.ROOT)));
    assertThat(result.succeeded()).as(result.output()).isTrue();
  }

  @Test
  void eachKindOfMistakeIsCaught() throws Exception {
    assertThat(check(Mistaken.class, "cuda.h", Toolchain.cudaFlags(), name -> name).output())
        .contains(
            "failed: \"CU_STREAM_NON_BLOCKING\"",
            "failed: \"cuMemFree is not declared\"",
            "failed: \"cuMemAlloc_v2 0\"",
            "failed: \"cuMemAlloc_v2 1\"",
            "failed: \"cuInit has 1 parameters\"");
  }

  private Toolchain.Result check(
      Class<?> binding, String header, List<String> flags, UnaryOperator<String> constantName)
      throws Exception {
    String include = "#include <" + header + ">\n";
    Files.writeString(folder.resolve("check.c"), include);
    // The compiler lists the prototypes that it saw, after any renaming by macros.
    assertThat(
            Toolchain.gcc(folder, flags, "-fsyntax-only", "-aux-info", "prototypes", "check.c")
                .output())
        .isEmpty();
    String prototypes = Files.readString(folder.resolve("prototypes"));
    StringBuilder source = new StringBuilder(include);
    for (Field constant : binding.getDeclaredFields()) {
      String name = constantName.apply(constant.getName());
      source.append(assertion(name + " == " + constant.get(null), name));
    }
    for (Method method : binding.getDeclaredMethods()) {
      source.append(assertions(method, prototypes));
    }
    Files.writeString(folder.resolve("check.c"), source);
    return Toolchain.gcc(folder, flags, "-fsyntax-only", "check.c");
  }

  private static String assertions(Method method, String prototypes) {
    String name = method.getName();
    Matcher prototype =
        Pattern.compile("extern (.*[ *])" + name + " \\((.*)\\);").matcher(prototypes);
    if (!prototype.find()) {
      return assertion("0", name + " is not declared");
    }
    String[] types =
        prototype.group(2).equals("void") ? new String[0] : prototype.group(2).split(", ");
    if (types.length != method.getParameterCount()) {
      return assertion("0", name + " has " + types.length + " parameters");
    }
    StringBuilder all =
        new StringBuilder(
            assertion(fits(prototype.group(1), method.getReturnType()), name + " result"));
    for (int i = 0; i < types.length; i++) {
      all.append(assertion(fits(types[i], method.getParameterTypes()[i]), name + " " + i));
    }
    return all.toString();
  }

  /** A C expression. */
  private static String fits(String type, Class<?> java) {
    String value = "(*(" + type + " *)0)";
    String kind = "__builtin_classify_type(" + value + ") == ";
    if (java == String.class) {
      return kind + POINTER + " && sizeof(*" + value + ") == 1";
    }
    if (java == byte[].class) {
      // Text, a UUID or an IPC handle, which are all that Weft leaves room for.
      return kind
          + POINTER
          + " && (sizeof(*%1$s) == 1 || sizeof(*%1$s) == 16 || sizeof(*%1$s) == %2$d)"
              .formatted(value, IpcHandle.LENGTH);
    }
    if (java.isArray()) {
      return kind + POINTER + " && sizeof(*" + value + ") == " + sizeOf(java.getComponentType());
    }
    String kinds =
        java == IpcHandle.class
            ? kind + STRUCT
            : kind + INTEGER + (java == long.class ? " || " + kind + POINTER : "");
    return "(" + kinds + ") && sizeof" + value + " == " + sizeOf(java);
  }

  private static int sizeOf(Class<?> java) {
    return java == IpcHandle.class
        ? new IpcHandle().size()
        : com.sun.jna.Native.getNativeSize(java);
  }

  private static String assertion(String condition, String name) {
    return "_Static_assert(" + condition + ", \"" + name + "\");\n";
  }
}
