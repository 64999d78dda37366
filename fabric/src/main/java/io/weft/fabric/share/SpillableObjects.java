package io.weft.fabric.share;

import static java.util.Objects.requireNonNull;

import io.weft.fabric.FabricException;
import io.weft.fabric.heap.Block;
import io.weft.fabric.heap.Heap;
import io.weft.fabric.heap.HeapFullException;
import io.weft.fabric.lease.Contents;
import io.weft.fabric.lease.Extent;
import io.weft.fabric.lease.Leases;
import io.weft.fabric.lease.ObjectId;
import io.weft.fabric.lease.Storage;
import io.weft.fabric.rank.Fabric;
import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.locks.ReentrantLock;
import java.util.zip.CRC32C;
import java.util.zip.CheckedInputStream;
import java.util.zip.CheckedOutputStream;
import org.jspecify.annotations.Nullable;

/** Objects that move to disk when the heap needs their room, and come back for the next lease. */
public final class SpillableObjects {
  /** Where they go. */
  public interface Disk {
    File newFile();

    OutputStream write(File file) throws IOException;

    InputStream read(File file) throws IOException;

    /** Hears of each move. */
    void spilled();
  }

  private static final System.Logger LOG = System.getLogger(SpillableObjects.class.getName());
  private static final int PIECE = 1 << 20;

  private final Fabric fabric;
  private final Leases leases;
  private final Disk disk;
  private final Map<ObjectId, Spillable> inHeap = new ConcurrentHashMap<>();

  public SpillableObjects(Fabric fabric, Leases leases, Disk disk) {
    this.fabric = fabric;
    this.leases = leases;
    this.disk = disk;
    fabric.heap().addEvictor(Heap.Cost.VALUE_SPILL, this::spillIdlest);
  }

  /**
   * {@code freeMemory} runs when the object first leaves the heap, and {@code ended} at its end.
   */
  public ObjectId publish(Contents contents, Runnable freeMemory, Runnable ended) {
    Spillable object = new Spillable(contents, freeMemory, ended);
    ObjectId id = leases.publish(object);
    object.id = id;
    inHeap.put(id, object);
    return id;
  }

  private boolean spillIdlest() {
    return leases.idlestFirst(inHeap.keySet()).stream()
        .map(inHeap::get)
        .anyMatch(object -> object != null && object.spill());
  }

  /** The runs that the extents cover, since they may overlap. Each begins on a cache line. */
  private static List<Extent> runsOf(Contents contents) {
    List<Extent> runs = new ArrayList<>();
    Comparator<Extent> byPlace =
        Comparator.comparing(Extent::regionId).thenComparing(Extent::offset);
    for (Extent extent :
        contents.extents().stream().filter(each -> each.length() > 0).sorted(byPlace).toList()) {
      long start = extent.offset() & -Heap.ALIGNMENT;
      long end = extent.end();
      Extent last = runs.isEmpty() ? Extent.EMPTY : runs.get(runs.size() - 1);
      if (last.regionId() == extent.regionId() && start <= last.end()) {
        runs.remove(runs.size() - 1);
        start = last.offset();
        end = Math.max(end, last.end());
      }
      runs.add(new Extent(extent.regionId(), start, Heap.align(end) - start));
    }
    return runs;
  }

  /** Where an extent lies once the runs are end to end in {@code block}. */
  private static Extent moved(Extent extent, List<Extent> runs, Block block) {
    long position = 0;
    for (Extent run : runs) {
      if (extent.length() > 0
          && run.regionId() == extent.regionId()
          && run.offset() <= extent.offset()
          && extent.end() <= run.end()) {
        return Extent.in(block, position + extent.offset() - run.offset(), extent.length());
      }
      position += run.length();
    }
    return Extent.EMPTY;
  }

  private final class Spillable implements Storage {
    /**
     * A lease is counted before it takes this, so one that comes during a spill is seen or waits.
     */
    private final ReentrantLock lock = new ReentrantLock();

    private final Runnable ended;
    private volatile @Nullable ObjectId id;
    private Contents contents;

    /** Null while it is not in the heap. */
    private @Nullable Runnable freeMemory;

    /** Kept once it is written, as the bytes never change. */
    private @Nullable File file;

    private long checksum;

    Spillable(Contents contents, Runnable freeMemory, Runnable ended) {
      this.contents = contents;
      this.freeMemory = freeMemory;
      this.ended = ended;
    }

    @Override
    public Contents contents() {
      lock.lock();
      try {
        if (freeMemory == null) {
          load(requireNonNull(file));
        }
        return contents;
      } catch (IOException | HeapFullException e) {
        throw new FabricException(
            "a value that was moved to disk cannot come back: " + e.getMessage(), e);
      } finally {
        lock.unlock();
      }
    }

    @Override
    public void free() {
      lock.lock();
      try {
        leaveHeap();
        if (file != null) {
          file.delete();
        }
      } finally {
        lock.unlock();
      }
      ended.run();
    }

    /** Never waits, since the thread that has the lock may be waiting for this one's room. */
    boolean spill() {
      if (!lock.tryLock()) {
        return false;
      }
      try {
        if (freeMemory == null || runsOf(contents).isEmpty()) {
          return false;
        }
        file = file == null ? save() : file;
        boolean stillIdle = leases.idleTime(requireNonNull(id)).isPresent();
        if (stillIdle) {
          leaveHeap();
          disk.spilled();
        }
        return stillIdle;
      } catch (IOException e) {
        LOG.log(System.Logger.Level.WARNING, "Weft cannot move an idle value to disk", e);
        return false;
      } finally {
        lock.unlock();
      }
    }

    private void leaveHeap() {
      inHeap.remove(requireNonNull(id));
      if (freeMemory != null) {
        freeMemory.run();
        freeMemory = null;
      }
    }

    private File save() throws IOException {
      File target = disk.newFile();
      ByteBuffer piece = ByteBuffer.allocate(PIECE);
      try (CheckedOutputStream out = new CheckedOutputStream(disk.write(target), new CRC32C())) {
        for (Extent run : runsOf(contents)) {
          for (long done = 0; done < run.length(); done += PIECE) {
            piece.clear().limit((int) Math.min(PIECE, run.length() - done));
            fabric.self().window(run.regionId()).get(run.offset() + done, piece);
            out.write(piece.array(), 0, piece.limit());
          }
        }
        checksum = out.getChecksum().getValue();
      } catch (IOException | RuntimeException e) {
        target.delete();
        throw e;
      }
      return target;
    }

    private void load(File source) throws IOException, HeapFullException {
      List<Extent> runs = runsOf(contents);
      Block block = fabric.heap().allocateEvicting(runs.stream().mapToLong(Extent::length).sum());
      try (CheckedInputStream in = new CheckedInputStream(disk.read(source), new CRC32C())) {
        byte[] piece = new byte[(int) Math.min(PIECE, block.size())];
        for (long done = 0; done < block.size(); done += PIECE) {
          block.put(done, ByteBuffer.wrap(piece, 0, in.readNBytes(piece, 0, piece.length)));
        }
        if (in.getChecksum().getValue() != checksum) {
          throw new IOException(source + " is damaged");
        }
      } catch (IOException | RuntimeException e) {
        block.free();
        throw e;
      }
      contents =
          new Contents(
              contents.description(),
              contents.extents().stream().map(extent -> moved(extent, runs, block)).toList());
      freeMemory = block::free;
      inHeap.put(requireNonNull(id), this);
    }
  }
}
