package io.weft.arrow.device;

import io.weft.arrow.cdata.CData;
import io.weft.arrow.format.BatchLayout;
import io.weft.arrow.format.ColumnLayout;
import io.weft.fabric.device.DeviceContext;
import io.weft.fabric.device.DeviceSpan;
import io.weft.fabric.device.LocalDevice;
import io.weft.nativeloader.arrow.CArray;
import io.weft.nativeloader.arrow.CDeviceArray;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.LongFunction;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.vector.BufferLayout;
import org.apache.arrow.vector.ipc.message.ArrowFieldNode;
import org.apache.arrow.vector.types.pojo.Field;
import org.apache.arrow.vector.types.pojo.Schema;

/** Makes device columns of an {@code ArrowDeviceArray}, whose buffers come with no lengths. */
public final class CDeviceImport {
  private final LocalDevice device;
  private final Runnable release;
  private final List<DeviceSpan> buffers = new ArrayList<>();

  /** One for each buffer, and one for the batch. */
  private final AtomicInteger unreleased = new AtomicInteger(1);

  private CDeviceImport(LocalDevice device, Runnable release) {
    this.device = device;
    this.release = release;
  }

  /**
   * Consumes both structs, also if it throws. {@code device} gets the ordinal that the array names.
   */
  public static DeviceColumns.Use take(
      LongFunction<LocalDevice> device,
      BufferAllocator allocator,
      long arrayAddress,
      long schemaAddress) {
    if (arrayAddress == 0 || schemaAddress == 0) {
      throw new IllegalArgumentException("a struct's address is null");
    }
    CDeviceArray array;
    try {
      array = CDeviceArray.moveFrom(arrayAddress);
    } catch (IllegalArgumentException e) {
      CData.get().releaseSchema(schemaAddress);
      throw e;
    }
    Runnable free = array.release();
    try {
      Schema schema = CData.get().importSchema(allocator, schemaAddress);
      CDeviceImport reader = new CDeviceImport(device.apply(array.deviceId()), array.release());
      free = reader::free;
      return DeviceColumns.over(reader.read(schema, array), reader.device, reader.buffers, free);
    } catch (RuntimeException | Error e) {
      free.run();
      throw e;
    }
  }

  private BatchLayout read(Schema schema, CDeviceArray source) {
    DeviceTypes.requireSupported(schema.getFields());
    DeviceContext context = device.gpu().context();
    if (source.deviceType() != context.driver().arrowDeviceType()
        || source.deviceId() != device.ordinal()) {
      throw new IllegalArgumentException(
          "the array is on device %d of type %d, and Weft works on device %d of type %d"
              .formatted(
                  source.deviceId(),
                  source.deviceType(),
                  device.ordinal(),
                  context.driver().arrowDeviceType()));
    }
    if (source.event() != 0) {
      context.run(driver -> driver.awaitEvent(source.event()));
    }
    CArray root = source.array();
    check(root, "the batch", 1, schema.getFields().size());
    if (root.nullCount() != 0 && root.buffers().get(0) != 0) {
      throw new IllegalArgumentException("a batch's rows cannot be null");
    }
    List<ColumnLayout> columns = new ArrayList<>();
    for (int i = 0; i < root.children().size(); i++) {
      Field field = schema.getFields().get(i);
      if (root.children().get(i).length() != root.length()) {
        throw new IllegalArgumentException(
            "column '" + field.getName() + "' is not as long as its batch");
      }
      List<ArrowFieldNode> nodes = new ArrayList<>();
      int first = buffers.size();
      add(field, root.children().get(i), nodes);
      columns.add(
          new ColumnLayout(
              nodes, buffers.stream().skip(first).map(DeviceSpan::size).toList(), List.of()));
    }
    return new BatchLayout((int) root.length(), schema, List.of(), columns);
  }

  private void add(Field field, CArray array, List<ArrowFieldNode> nodes) {
    List<BufferLayout> layouts = DeviceTypes.buffersOf(field);
    check(array, "column '" + field.getName() + "'", layouts.size(), field.getChildren().size());
    long nullCount = array.nullCount();
    for (int i = 0; i < layouts.size(); i++) {
      long address = array.buffers().get(i);
      boolean allValid =
          address == 0 && layouts.get(i).getType() == BufferLayout.BufferType.VALIDITY;
      nullCount = allValid ? 0 : nullCount;
      long size = allValid || array.length() == 0 ? 0 : sizeOf(field, layouts, i, array.length());
      buffers.add(device.register(address, size, this::releaseOne));
      unreleased.incrementAndGet();
    }
    nodes.add(new ArrowFieldNode(array.length(), nullCount));
    for (int i = 0; i < array.children().size(); i++) {
      add(field.getChildren().get(i), array.children().get(i), nodes);
    }
  }

  private long sizeOf(Field field, List<BufferLayout> layouts, int index, long length) {
    BufferLayout layout = layouts.get(index);
    BufferLayout previous = layouts.get(Math.max(0, index - 1));
    if (layout.getType() == BufferLayout.BufferType.DATA
        && previous.getType() == BufferLayout.BufferType.OFFSET) {
      return lastOffset(previous.getTypeBitWidth() / Byte.SIZE);
    }
    return DeviceTypes.fixedSize(field, layout, length);
  }

  /** The only bytes that an import reads. */
  private long lastOffset(int width) {
    DeviceSpan offsets = buffers.get(buffers.size() - 1);
    ByteBuffer last = ByteBuffer.allocate(width).order(ByteOrder.LITTLE_ENDIAN);
    offsets.download(offsets.size() - width, last);
    return width == Integer.BYTES ? last.getInt() : last.getLong();
  }

  private static void check(CArray array, String name, int bufferCount, int children) {
    if (array.offset() != 0) {
      throw new IllegalArgumentException(
          name + " is a slice that starts at " + array.offset() + "; copy it first");
    }
    if (array.length() < 0
        || array.length() > Integer.MAX_VALUE
        || array.buffers().size() != bufferCount
        || array.children().size() != children) {
      throw new IllegalArgumentException(
          "%s has %d values, %d buffers and %d children, which does not fit its type"
              .formatted(name, array.length(), array.buffers().size(), array.children().size()));
    }
  }

  private void free() {
    buffers.forEach(DeviceSpan::close);
    releaseOne();
  }

  private void releaseOne() {
    if (unreleased.decrementAndGet() == 0) {
      release.run();
    }
  }
}
