package io.weft.arrow.device;

import io.weft.arrow.cdata.CData;
import io.weft.fabric.device.DeviceContext;
import io.weft.fabric.device.DeviceSpan;
import io.weft.fabric.device.LocalDevice;
import io.weft.nativeloader.arrow.CArray;
import io.weft.nativeloader.arrow.CDeviceArray;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.vector.BufferLayout;
import org.apache.arrow.vector.ipc.message.ArrowFieldNode;
import org.apache.arrow.vector.types.pojo.Field;

/** Describes device columns as the Arrow C Device Data interface does. */
public final class CDeviceExport {
  private final Iterator<ArrowFieldNode> nodes;
  private final Iterator<DeviceSpan> buffers;
  private final long zeros;

  private CDeviceExport(DeviceColumns columns, long zeros) {
    this.nodes = columns.layout().nodes().iterator();
    this.buffers = columns.buffers().iterator();
    this.zeros = zeros;
  }

  /** The struct holds a use of its own. If this throws, neither struct needs releasing. */
  public static void export(
      DeviceColumns columns, BufferAllocator allocator, long array, long schema) {
    LocalDevice device = columns.device();
    CDeviceExport export = new CDeviceExport(columns, device.zeros());
    CArray root =
        new CArray(
            columns.layout().rowCount(),
            0,
            0,
            List.of(0L),
            columns.layout().schema().getFields().stream().map(export::describe).toList());
    DeviceContext context = device.gpu().context();
    long event = device.gpu().streams().recordNewEvent();
    List<Runnable> releases =
        new ArrayList<>(List.of(() -> context.tidy(driver -> driver.destroyEvent(event))));
    Runnable release = () -> releases.forEach(Runnable::run);
    try {
      releases.add(columns.retain()::close);
      CData.get().exportSchema(allocator, columns.layout().schema(), schema);
    } catch (RuntimeException | Error e) {
      release.run();
      throw e;
    }
    new CDeviceArray(
            root, context.driver().arrowDeviceType(), context.info().ordinal(), event, release)
        .exportTo(array);
  }

  private CArray describe(Field field) {
    ArrowFieldNode node = nodes.next();
    List<Long> addresses = new ArrayList<>();
    for (BufferLayout layout : DeviceTypes.buffersOf(field)) {
      DeviceSpan buffer = buffers.next();
      // Only validity may be absent: an empty array still has a first offset.
      long ifEmpty = layout.getType() == BufferLayout.BufferType.VALIDITY ? 0 : zeros;
      addresses.add(buffer.size() == 0 ? ifEmpty : buffer.address());
    }
    return new CArray(
        node.getLength(),
        node.getNullCount(),
        0,
        addresses,
        field.getChildren().stream().map(this::describe).toList());
  }
}
