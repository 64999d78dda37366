package io.weft.fabric.transport.shm;

import static java.util.Objects.requireNonNull;

import io.weft.fabric.FabricException;
import io.weft.fabric.memory.HostWindow;
import io.weft.fabric.memory.Mapping;
import io.weft.fabric.memory.RegionGoneException;
import io.weft.fabric.memory.Window;
import io.weft.fabric.transport.Hosts;
import io.weft.fabric.transport.Liveness;
import io.weft.fabric.transport.MappableFile;
import io.weft.fabric.transport.MemorySource;
import io.weft.fabric.transport.Transport;
import io.weft.fabric.transport.UnreachableException;
import io.weft.nativeloader.Libc;
import io.weft.nativeloader.LibraryLoader;
import io.weft.nativeloader.NativeCallException;
import io.weft.nativeloader.NativeLibraryException;
import java.io.IOException;
import java.nio.file.Path;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.UUID;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;

/** Shared memory between the processes of one host. */
public final class ShmTransport implements Transport {
  public static final String NAME = "shm";

  /** Completes the sentence "To change that, ...". */
  public static final String REMEDY =
      "run on Linux with /proc mounted, point -Djna.tmpdir at a folder that allows execution";

  /** How a peer's region is reached. */
  public enum PeerAccess {
    MAP,
    /** For monitors that add up each process's mappings, as YARN's does. */
    READ_AND_WRITE_CALLS
  }

  private final Libc libc;
  private final RegionFiles files;
  private final PeerAccess peerAccess;
  private final String bootId;
  private final Map<Window, Key> ownRegions = new ConcurrentHashMap<>();

  /** An empty region. Whoever can open it can open the real ones, and sees this rank alive. */
  private final HostWindow beacon;

  private ShmTransport(Libc libc, RegionFiles files, PeerAccess peerAccess) throws IOException {
    this.libc = libc;
    this.files = files;
    this.peerAccess = peerAccess;
    this.bootId = Hosts.bootId();
    files.sweep();
    this.beacon = commit(0);
  }

  /** Starts with regions in {@code directory}, or in anonymous memory if that is null. */
  public static ShmTransport start(
      LibraryLoader loader, @Nullable Path directory, PeerAccess peerAccess)
      throws UnreachableException {
    return open(
        loader,
        libc ->
            directory == null
                ? new AnonymousFiles(libc, null)
                : new DirectoryFiles(libc, directory),
        peerAccess);
  }

  /** Starts with regions that take no memory of their own, but room on the disk of a folder. */
  public static ShmTransport startOnDisk(LibraryLoader loader, Path folder)
      throws UnreachableException {
    return open(loader, libc -> new AnonymousFiles(libc, folder), PeerAccess.MAP);
  }

  private interface Opener {
    RegionFiles open(Libc libc) throws IOException;
  }

  private static ShmTransport open(LibraryLoader loader, Opener files, PeerAccess peerAccess)
      throws UnreachableException {
    try {
      Libc libc = Libc.load(loader);
      return new ShmTransport(libc, files.open(libc), peerAccess);
    } catch (NativeLibraryException | FabricException e) {
      throw new UnreachableException(String.valueOf(e.getMessage()), e);
    } catch (IOException e) {
      throw new UnreachableException(e.toString(), e);
    }
  }

  /** Equal for the contacts of processes on one host. */
  public static String hostOf(String contact) {
    return contact.split(" ", 2)[0];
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
  public String contact() {
    return String.join(" ", bootId, files.scope(), requireNonNull(ownRegions.get(beacon)).text());
  }

  @Override
  public Optional<String> memoryDomain() {
    return Optional.of(bootId + " " + files.scope());
  }

  @Override
  public Optional<MemorySource> memorySource() {
    return Optional.of(this::commit);
  }

  @Override
  public Optional<Export> export(int regionId, Window memory) {
    // Closing the memory removes its file, so there is nothing else to withdraw.
    return Optional.ofNullable(ownRegions.get(memory)).map(key -> new Export(key.text(), () -> {}));
  }

  @Override
  public Optional<Mapping> mapOwn(Window memory, Mapping.Request request) {
    Key key = ownRegions.get(memory);
    // Where mappings are added up, a view would count a second time and beyond the budget.
    if (key == null || (peerAccess != PeerAccess.MAP && !request.shared())) {
      return Optional.empty();
    }
    return mapPart(key, memory.size(), request);
  }

  @Override
  public Optional<MappableFile> ownFile(Window memory) {
    return Optional.ofNullable(ownRegions.get(memory)).map(this::fileOf);
  }

  @Override
  public Link connect(String contact) throws UnreachableException {
    String[] parts = contact.split(" ", 3);
    if (parts.length != 3) {
      throw new UnreachableException("its shm contact is malformed");
    }
    if (!parts[0].equals(bootId)) {
      throw new UnreachableException(Hosts.ANOTHER_HOST);
    }
    if (!parts[1].equals(files.scope())) {
      throw new UnreachableException("it is in another container or PID namespace");
    }
    Link link = new FileLink(parts[2]);
    try {
      link.open(parts[2], 0).close();
    } catch (FabricException e) {
      throw new UnreachableException("its memory cannot be opened: " + e.getMessage(), e);
    }
    return link;
  }

  @Override
  public void sweep() {
    files.sweep();
  }

  @Override
  public void close() {
    beacon.close();
    files.sweep();
  }

  private MappableFile fileOf(Key key) {
    return RegionFileLayout.describe(files.pathOf(key.locator(), key.token()), key.token());
  }

  private HostWindow commit(long size) {
    UUID token = UUID.randomUUID();
    RegionFiles.OwnedFile file = null;
    try {
      file = files.create(token);
      libc.allocate(file.fd(), RegionFileLayout.DATA_OFFSET + size);
      RegionFileLayout.writeHeader(libc, file.fd(), token);
      Key key = new Key(token, file.locator());
      Runnable delete = file.delete();
      HostWindow window =
          map(
              file.fd(),
              size,
              () -> {
                ownRegions.values().remove(key);
                delete.run();
              });
      ownRegions.put(window, key);
      return window;
    } catch (NativeCallException e) {
      if (file != null) {
        file.delete().run();
      }
      throw new FabricException(
          e.code() == Libc.ENOSPC ? files.describeShortage(size) : String.valueOf(e.getMessage()),
          e);
    }
  }

  private HostWindow map(int fd, long size, Runnable afterUnmap) {
    long fileSize = RegionFileLayout.DATA_OFFSET + size;
    long address = libc.map(fd, fileSize);
    return new HostWindow(
        address + RegionFileLayout.DATA_OFFSET,
        size,
        () -> {
          libc.unmap(address, fileSize);
          afterUnmap.run();
        });
  }

  private Optional<Mapping> mapPart(Key key, long regionSize, Mapping.Request request) {
    Objects.checkFromIndexSize(request.offset(), request.length(), regionSize);
    int fd = openVerified(key, regionSize);
    try {
      // While anything is mapped, owners must not take this rank for dead and reuse the memory.
      beacon.pin();
      return FileMappings.map(libc, fd, request, beacon::unpin);
    } finally {
      libc.close(fd);
    }
  }

  /** Returns a descriptor of the very file that was exported. */
  private int openVerified(Key key, long regionSize) {
    int fd = -1;
    boolean verified = false;
    try {
      fd =
          files
              .open(key.locator(), key.token())
              .orElseThrow(() -> new RegionGoneException("its file is gone or hidden"));
      verified = RegionFileLayout.matches(libc, fd, key.token(), regionSize);
      if (!verified) {
        throw new RegionGoneException("another file has taken the region's place");
      }
      return fd;
    } catch (NativeCallException e) {
      throw new FabricException(String.valueOf(e.getMessage()), e);
    } finally {
      if (fd >= 0 && !verified) {
        libc.close(fd);
      }
    }
  }

  private record Key(UUID token, String locator) {
    static Key parse(String text) {
      int space = text.indexOf(' ');
      try {
        return new Key(UUID.fromString(text.substring(0, space)), text.substring(space + 1));
      } catch (IllegalArgumentException | IndexOutOfBoundsException e) {
        throw new FabricException("malformed shm key", e);
      }
    }

    String text() {
      return token + " " + locator;
    }
  }

  private final class FileLink implements Link {
    private final String beaconKey;

    FileLink(String beaconKey) {
      this.beaconKey = beaconKey;
    }

    @Override
    public Window open(String keyText, long size) {
      int fd = openVerified(Key.parse(keyText), size);
      if (peerAccess == PeerAccess.READ_AND_WRITE_CALLS) {
        return new DescriptorWindow(libc, fd, size);
      }
      try {
        return ShmTransport.this.map(fd, size, () -> {});
      } catch (NativeCallException e) {
        throw new FabricException(String.valueOf(e.getMessage()), e);
      } finally {
        libc.close(fd);
      }
    }

    @Override
    public Optional<Mapping> map(String keyText, long size, Mapping.Request request) {
      return peerAccess == PeerAccess.MAP
          ? mapPart(Key.parse(keyText), size, request)
          : Optional.empty();
    }

    @Override
    public Optional<MappableFile> file(String keyText) {
      return Optional.of(fileOf(Key.parse(keyText)));
    }

    @Override
    public Liveness liveness() {
      return isGone(beaconKey) ? Liveness.ENDED : Liveness.ALIVE;
    }

    @Override
    public boolean isGone(String keyText) {
      Key key = Key.parse(keyText);
      return files.isGone(key.locator(), key.token());
    }
  }
}
