package io.weft.spark.shim;

import static java.util.Objects.requireNonNull;

import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.spark.unsafe.Platform;

/**
 * A method of Spark's to which releases add parameters with defaults. Scala's callers never notice
 * those, and Java's would no longer link.
 */
public final class ScalaMethod {
  private final Method method;
  private final Map<Integer, Method> defaults = new HashMap<>();

  /** Takes the overload with the most parameters. */
  public ScalaMethod(Class<?> owner, String name) {
    Method[] all = owner.getMethods();
    this.method =
        Arrays.stream(all)
            .filter(each -> each.getName().equals(name))
            .max(Comparator.comparingInt(Method::getParameterCount))
            .orElseThrow();
    String prefix = name + "$default$";
    for (Method each : all) {
      if (each.getName().startsWith(prefix)) {
        defaults.put(Integer.parseInt(each.getName().substring(prefix.length())) - 1, each);
      }
    }
  }

  /**
   * Passes Scala's defaults between {@code leading} and {@code implicits}. Throws what it throws.
   */
  public Object call(Object target, List<?> leading, Object... implicits) {
    try {
      List<Object> arguments = new ArrayList<>(leading);
      while (arguments.size() + implicits.length < method.getParameterCount()) {
        arguments.add(
            requireNonNull(defaults.get(arguments.size()), method::toString).invoke(target));
      }
      Collections.addAll(arguments, implicits);
      return method.invoke(target, arguments.toArray());
    } catch (InvocationTargetException e) {
      Platform.throwException(e.getCause());
      throw new AssertionError(e);
    } catch (IllegalAccessException e) {
      throw new IllegalStateException("this Spark hides " + method, e);
    }
  }
}
