package io.weft.spark.python;

import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import com.fasterxml.jackson.databind.node.ObjectNode;
import io.weft.arrow.format.BatchLayout;
import io.weft.arrow.format.UnloadedBatch;
import io.weft.arrow.memory.HeapAllocation;
import io.weft.fabric.device.DeviceRegion;
import io.weft.fabric.device.DeviceSpan;
import io.weft.fabric.lease.Contents;
import io.weft.fabric.lease.Extent;
import io.weft.fabric.rank.Peer;
import io.weft.fabric.transport.MappableFile;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import org.apache.arrow.memory.ArrowBuf;
import org.apache.arrow.vector.types.pojo.Schema;

/**
 * Memory that a Python process reads until it says that it is done, or ends. Each of the {@code
 * pieces} has a {@code length}, and a place in one of the {@code files} or in a {@code region} of a
 * GPU, or is {@code zeros}, or else follows the reply on the socket. Without {@code columns}, the
 * one piece is a value that Python itself wrote.
 */
final class ExportedBuffers implements AutoCloseable {
  private static final byte[] NO_COLUMNS =
      new BatchLayout(0, new Schema(List.of()), List.of(), List.of()).toBytes();

  final ObjectNode description = JsonNodeFactory.instance.objectNode();
  final List<ArrowBuf> unmappable = new ArrayList<>();
  long mappedBytes;

  private final ArrayNode files = description.putArray("files");
  private final ArrayNode pieces = description.putArray("pieces");
  private final List<MappableFile> knownFiles = new ArrayList<>();
  private final List<Runnable> ends = new ArrayList<>();

  /**
   * Of what Python wrote, only that: the buffers that Java reads are parts of it, or lie on a GPU.
   */
  static Contents withoutRepeats(Contents contents) {
    List<Extent> extents = contents.extents();
    return isPythons(BatchLayout.fromBytes(contents.description()), contents)
        ? ofPython(extents.get(extents.size() - 1))
        : contents;
  }

  /** A value that only Python can open. */
  static Contents ofPython(Extent bytes) {
    return new Contents(NO_COLUMNS, List.of(bytes));
  }

  static boolean isPythons(BatchLayout layout, Contents contents) {
    return contents.extents().size() > layout.bufferLengths().size();
  }

  void onEnd(Runnable end) {
    ends.add(end);
  }

  void add(MappableFile file, Extent extent) {
    if (!knownFiles.contains(file)) {
      knownFiles.add(file);
      files.addObject().put("path", file.path()).put("header", file.header());
    }
    addPiece(extent.length())
        .put("file", knownFiles.indexOf(file))
        .put("offset", file.dataOffset() + extent.offset());
    mappedBytes += extent.length();
  }

  /** Of this process. The caller keeps the buffer until this is closed. */
  void add(ArrowBuf buffer, Peer self) {
    if (UnloadedBatch.isFirstOffset(buffer)) {
      addPiece(buffer.readableBytes()).put("zeros", true);
    } else if (!addIfMappable(buffer, self)) {
      addPiece(buffer.readableBytes());
      unmappable.add(buffer);
    }
  }

  /** The caller keeps the buffer until this is closed. */
  void add(DeviceSpan buffer) {
    ObjectNode piece = addPiece(buffer.size());
    if (buffer.size() > 0) {
      putPlace(buffer.place().orElseThrow(), piece);
    }
  }

  static void putPlace(DeviceRegion.Place place, ObjectNode piece) {
    piece.put("region", place.key()).put("offset", place.offset());
  }

  boolean addIfMappable(ArrowBuf buffer, Peer self) {
    Optional<Extent> extent =
        HeapAllocation.under(buffer)
            .filter(memory -> buffer.readableBytes() > 0)
            .map(memory -> memory.extentOf(buffer));
    Optional<MappableFile> file = extent.flatMap(found -> self.fileOf(found.regionId()));
    file.ifPresent(found -> add(found, extent.orElseThrow()));
    return file.isPresent();
  }

  ObjectNode addPiece(long length) {
    return pieces.addObject().put("length", length);
  }

  @Override
  public void close() {
    ends.forEach(Runnable::run);
  }
}
