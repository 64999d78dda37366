package io.weft.arrow.cdata;

import java.io.IOException;
import java.io.InputStream;
import java.net.URL;
import org.jspecify.annotations.Nullable;

/** Loads Arrow's C Data classes and native library from a folder that no other loader looks in. */
final class PrivateLoader extends ClassLoader {
  /** The build unpacks arrow-c-data there. */
  private static final String FOLDER = "META-INF/weft/c-data/";

  private static final String CALLS = PrivateLoader.class.getPackageName() + ".ArrowCalls";

  private static @Nullable CData calls;

  private PrivateLoader() {
    super("weft-c-data", PrivateLoader.class.getClassLoader());
  }

  static synchronized CData calls() {
    if (calls == null) {
      try {
        calls =
            new PrivateLoader()
                .loadClass(CALLS)
                .asSubclass(CData.class)
                .getConstructor()
                .newInstance();
      } catch (ReflectiveOperationException e) {
        throw new IllegalStateException("Weft's jar lacks Arrow's C Data classes", e);
      }
    }
    return calls;
  }

  @Override
  protected synchronized Class<?> loadClass(String name, boolean resolve)
      throws ClassNotFoundException {
    if (!name.equals(CALLS) && !name.startsWith("org.apache.arrow.c.")) {
      return super.loadClass(name, resolve);
    }
    Class<?> loaded = findLoadedClass(name);
    return loaded != null ? loaded : findClass(name);
  }

  @Override
  protected Class<?> findClass(String name) throws ClassNotFoundException {
    String file = (name.equals(CALLS) ? "" : FOLDER) + name.replace('.', '/') + ".class";
    try (InputStream in = getParent().getResourceAsStream(file)) {
      if (in == null) {
        throw new ClassNotFoundException(name);
      }
      byte[] bytes = in.readAllBytes();
      return defineClass(name, bytes, 0, bytes.length);
    } catch (IOException e) {
      throw new ClassNotFoundException(name, e);
    }
  }

  @Override
  public @Nullable URL getResource(String name) {
    return getParent().getResource(FOLDER + name);
  }
}
