package io.weft.nativeloader.testing;

import static org.assertj.core.api.Assertions.assertThat;

import com.sun.jna.Native;
import com.sun.jna.Pointer;
import com.sun.jna.Structure;
import java.lang.reflect.Field;
import java.lang.reflect.Method;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.function.UnaryOperator;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Has the C compiler check a binding's names, types and constants against a header. */
public final class Headers {
  private static final String INTEGER = "1";
  private static final String POINTER = "5";
  private static final String STRUCT = "12";

  private Headers() {}

  /** {@code constantName} gives the name that a constant has in C. */
  public static Toolchain.Result check(
      Path folder,
      Class<?> binding,
      String header,
      List<String> flags,
      UnaryOperator<String> constantName)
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
      constant.setAccessible(true);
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
    if (java == void.class) {
      return "__builtin_types_compatible_p(" + type + ", void)";
    }
    if (java == Pointer.class) {
      return kind + POINTER;
    }
    if (java == String.class) {
      return kind + POINTER + " && sizeof(*" + value + ") == 1";
    }
    if (java == byte[].class) {
      // Text, a UUID or an IPC handle, which are all that Weft leaves room for.
      return kind
          + POINTER
          + " && (sizeof(*%1$s) == 1 || sizeof(*%1$s) == 16 || sizeof(*%1$s) == 64)"
              .formatted(value);
    }
    if (java.isArray()) {
      return kind
          + POINTER
          + " && sizeof(*"
          + value
          + ") == "
          + Native.getNativeSize(java.getComponentType());
    }
    String kinds =
        Structure.ByValue.class.isAssignableFrom(java)
            ? kind + STRUCT
            : kind + INTEGER + (java == long.class ? " || " + kind + POINTER : "");
    return "(" + kinds + ") && sizeof" + value + " == " + Native.getNativeSize(java);
  }

  public static String assertion(String condition, String name) {
    return "_Static_assert(" + condition + ", \"" + name + "\");\n";
  }
}
