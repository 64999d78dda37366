package io.weft.fabric.testing;

import io.weft.fabric.FabricException;
import io.weft.fabric.memory.RegionGoneException;
import io.weft.fabric.memory.Window;
import io.weft.fabric.transport.MemorySource;
import io.weft.fabric.transport.Transport;
import io.weft.fabric.transport.TransportProvider;
import java.io.File;
import java.io.IOException;
import java.io.RandomAccessFile;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.util.Objects;
import java.util.Optional;

/**
 * A one-sided transport whose memory has no address, as a device's has none: each region is a file
 * of negated bytes that is never mapped. It works between processes.
 */
public final class OpaqueTransport implements Transport {
  public static final String NAME = "opaque";

  /** While this system property is true, peers are reachable but their regions cannot be opened. */
  public static final String REFUSE_IMPORTS = "opaque.refuseImports";

  /** While this one is true, each of a peer's copies has a wrong bit. */
  public static final String FLIP_BITS = "opaque.flipBits";

  private final boolean crossesNetwork;

  public OpaqueTransport() {
    this(false);
  }

  public OpaqueTransport(boolean crossesNetwork) {
    this.crossesNetwork = crossesNetwork;
  }

  /** Lets settings name this transport. */
  public static final class Provider implements TransportProvider {
    @Override
    public String name() {
      return NAME;
    }

    @Override
    public Transport start() {
      return new OpaqueTransport();
    }
  }

  @Override
  public String name() {
    return NAME;
  }

  @Override
  public boolean isOneSided() {
    return true;
  }

  @Override
  public boolean crossesNetwork() {
    return crossesNetwork;
  }

  @Override
  public String contact() {
    return "";
  }

  @Override
  public Optional<MemorySource> memorySource() {
    return Optional.of(
        size -> {
          try {
            File file = File.createTempFile("opaque", ".bin");
            file.deleteOnExit();
            return new FileWindow(file, size, true);
          } catch (IOException e) {
            throw new FabricException("cannot create a region", e);
          }
        });
  }

  @Override
  public Optional<Export> export(int regionId, Window memory) {
    return Optional.of(new Export(((FileWindow) memory).path.toString(), () -> {}));
  }

  @Override
  public Link connect(String contact) {
    return new Link() {
      @Override
      public Window open(String key, long size) {
        if (Boolean.getBoolean(REFUSE_IMPORTS)) {
          throw new FabricException("out of mappings");
        }
        try {
          if (!isGone(key)) {
            return new FileWindow(new File(key), size, false);
          }
        } catch (IOException e) {
          throw new UncheckedIOException(e);
        }
        throw new RegionGoneException(key);
      }

      @Override
      public boolean isGone(String key) {
        return !new File(key).exists();
      }
    };
  }

  @Override
  public void close() {}

  private static final class FileWindow implements Window {
    private final File path;
    private final RandomAccessFile file;
    private final long size;
    private final boolean owner;

    FileWindow(File path, long size, boolean owner) throws IOException {
      this.path = path;
      this.file = new RandomAccessFile(path, "rw");
      this.size = size;
      this.owner = owner;
      file.setLength(size);
    }

    @Override
    public long size() {
      return size;
    }

    @Override
    public synchronized void get(long offset, ByteBuffer target) {
      byte[] bytes = new byte[target.remaining()];
      try {
        file.seek(Objects.checkFromIndexSize(offset, bytes.length, size));
        file.readFully(bytes);
      } catch (IOException e) {
        throw new RegionGoneException(e.toString());
      }
      target.duplicate().put(scramble(damage(bytes)));
    }

    @Override
    public synchronized void put(long offset, ByteBuffer source) {
      byte[] bytes = new byte[source.remaining()];
      source.duplicate().get(bytes);
      try {
        file.seek(Objects.checkFromIndexSize(offset, bytes.length, size));
        file.write(scramble(damage(bytes)));
      } catch (IOException e) {
        throw new RegionGoneException(e.toString());
      }
    }

    @Override
    public synchronized void close() {
      try {
        file.close();
        if (owner) {
          Files.deleteIfExists(path.toPath());
        }
      } catch (IOException e) {
        throw new UncheckedIOException(e);
      }
    }

    private byte[] damage(byte[] bytes) {
      return !owner && Boolean.getBoolean(FLIP_BITS) && bytes.length > 0
          ? Damage.flipBit(bytes, 4 * bytes.length)
          : bytes;
    }

    /** Its own inverse, and it keeps zeros, which fresh regions must hold. */
    private static byte[] scramble(byte[] bytes) {
      for (int i = 0; i < bytes.length; i++) {
        bytes[i] = (byte) -bytes[i];
      }
      return bytes;
    }
  }
}
