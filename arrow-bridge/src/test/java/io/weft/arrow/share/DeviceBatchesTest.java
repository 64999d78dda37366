package io.weft.arrow.share;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import io.weft.arrow.BatchUnavailableException;
import io.weft.arrow.DeviceBatch;
import io.weft.arrow.SharedBatch;
import io.weft.arrow.memory.Scope;
import io.weft.arrow.testing.SampleBatches;
import io.weft.fabric.Device;
import io.weft.fabric.DeviceBuffer;
import io.weft.fabric.device.DeviceContext;
import io.weft.fabric.device.DeviceSpan;
import io.weft.fabric.device.LocalDevice;
import io.weft.fabric.rank.Fabric;
import io.weft.fabric.testing.Gpus;
import io.weft.fabric.testing.LocalRanks;
import io.weft.fabric.transport.Transport;
import io.weft.fabric.transport.shm.ShmTransport;
import io.weft.nativeloader.arrow.CArray;
import io.weft.nativeloader.arrow.CDeviceArray;
import io.weft.nativeloader.gpu.GpuDriver;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Path;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.BiConsumer;
import java.util.function.Consumer;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.apache.arrow.c.ArrowSchema;
import org.apache.arrow.c.Data;
import org.apache.arrow.memory.ArrowBuf;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.memory.OutOfMemoryException;
import org.apache.arrow.memory.RootAllocator;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.arrow.vector.types.pojo.ArrowType;
import org.apache.arrow.vector.types.pojo.Field;
import org.apache.arrow.vector.types.pojo.FieldType;
import org.apache.arrow.vector.types.pojo.Schema;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

@Tag("environment")
class DeviceBatchesTest {
  private static final long SIZE = 16 << 20;

  private final LocalRanks ranks = new LocalRanks();
  private final BufferAllocator ordinary = new RootAllocator();
  private final ArrowBuf structs = ordinary.buffer(2L * DeviceBatch.C_STRUCT_SIZE);
  private final long array = structs.memoryAddress();
  private final long schema = array + DeviceBatch.C_STRUCT_SIZE;
  private final Map<Batches, Fabric> fabrics = new HashMap<>();

  @TempDir Path folder;
  private Gpus gpus;
  private Batches owner;
  private Batches sameGpu;
  private Batches otherGpu;
  private Scope scope = Scope.PROCESS;

  @BeforeEach
  void start() throws Exception {
    gpus = new Gpus("cuda", folder);
    owner = join("owner", gpus.start(0, SIZE));
    sameGpu = join("same", gpus.start(0, SIZE));
    otherGpu = join("other", gpus.start(1, SIZE));
    fabrics.values().forEach(Fabric::gpu);
    owner.makeCurrent();
  }

  @AfterEach
  void stop() {
    ranks.close();
    structs.close();
    ordinary.close();
  }

  private Batches join(String name, Transport... device) {
    LocalRanks.Node node = ranks.join(name, SIZE, ShmTransport.PeerAccess.MAP, device);
    Batches batches = new Batches(ranks.memoryOf(node), () -> scope);
    fabrics.put(batches, node.fabric());
    return batches;
  }

  private long used(Batches batches) {
    return fabrics.get(batches).deviceHeap().orElseThrow().usedBytes();
  }

  private DeviceBatch counting(int rows) {
    try (VectorSchemaRoot root = SampleBatches.counting(ordinary, 5, rows)) {
      return DeviceBatch.upload(root);
    }
  }

  private List<String> values(DeviceBatch batch) {
    try (VectorSchemaRoot copy = batch.copyToHost(ordinary)) {
      return SampleBatches.values(copy);
    }
  }

  private static boolean hasViews(Field field) {
    return field.getType().getTypeID().name().matches("(Utf8|Binary)View")
        || field.getChildren().stream().anyMatch(DeviceBatchesTest::hasViews);
  }

  @ParameterizedTest
  @ValueSource(ints = {0, 1, 9, 64, 300})
  void everyTypeSurvivesTheCInterfaceAndAnotherDevice(int rows) {
    try (VectorSchemaRoot all = SampleBatches.everyType(ordinary, rows, rows)) {
      List<Field> fields =
          all.getSchema().getFields().stream().filter(field -> !hasViews(field)).toList();
      VectorSchemaRoot root =
          new VectorSchemaRoot(
              fields, fields.stream().map(field -> all.getVector(field.getName())).toList(), rows);
      try (DeviceBatch uploaded = DeviceBatch.upload(root)) {
        uploaded.exportTo(array, schema);
      }
      DeviceBatch imported = DeviceBatch.importFrom(array, schema);
      assertThat(values(imported)).isEqualTo(SampleBatches.values(root));
      SharedBatch shared = imported.share();

      otherGpu.makeCurrent();
      long toHost = gpus.standIn.counter("bytesToHost");
      try (DeviceBatch opened = shared.openOnDevice()) {
        assertThat(gpus.standIn.counter("bytesToHost")).isEqualTo(toHost);
        assertThat(values(opened)).isEqualTo(SampleBatches.values(root));
      }
      shared.release();
      await().until(() -> used(owner) == 0);
      assertThatThrownBy(() -> DeviceBatch.upload(all))
          .isInstanceOf(IllegalArgumentException.class)
          .hasMessageContaining("Utf8View");
    }
  }

  @Test
  void opensInPlaceOnItsGpuAndAsOneCopyOnAnother() throws Exception {
    DeviceBatch batch = counting(1000);
    var place = ((DeviceSpan) batch.buffers("n").get(1)).place().orElseThrow();
    SharedBatch shared = batch.share();
    assertThatThrownBy(batch::rowCount).isInstanceOf(IllegalStateException.class);
    long copied = gpus.standIn.counter("bytesOnDevice");

    sameGpu.makeCurrent();
    DeviceBatch inPlace = shared.openOnDevice();
    DeviceSpan values = (DeviceSpan) inPlace.buffers("n").get(1);
    assertThat(values.place()).contains(place);
    assertThatThrownBy(() -> values.upload(0, ByteBuffer.allocate(8)))
        .hasMessageContaining("cannot be written");
    DeviceContext context = fabrics.get(sameGpu).gpu().orElseThrow().gpu().context();
    assertThatThrownBy(() -> context.run(driver -> driver.zero(values.address(), 8, 0)))
        .hasMessageContaining("code 1");
    otherGpu.makeCurrent();
    Stream.generate(
            () ->
                CompletableFuture.runAsync(
                    () -> shared.openOnDevice().close(), work -> new Thread(work).start()))
        .limit(8)
        .toList()
        .forEach(CompletableFuture::join);
    assertThat(gpus.standIn.counter("bytesOnDevice") - copied).isEqualTo(shared.sizeInBytes());
    Batches neighbour = join("neighbour", gpus.start(1, SIZE));
    neighbour.makeCurrent();
    shared.openOnDevice().close();
    assertThat(used(neighbour)).isZero();

    shared.release();
    assertThatThrownBy(shared::openOnDevice).isInstanceOf(BatchUnavailableException.class);
    try (VectorSchemaRoot stillThere = inPlace.copyToHost(ordinary)) {
      assertThat(SampleBatches.counts(stillThere, 5, 1000)).isTrue();
    }
    inPlace.close();
    await().until(() -> used(owner) == 0);
    // The unused copy makes way.
    Device device = fabrics.get(otherGpu).gpu().orElseThrow();
    device.allocate(device.capacity()).close();
  }

  @Test
  void theHostGetsADeviceBatchOnlyByAskingForACopy() {
    SharedBatch shared = SharedBatch.fromBytes(counting(10).share().toBytes());
    assertThat(shared.isOnDevice()).isTrue();
    assertThatThrownBy(shared::open)
        .isInstanceOf(IllegalStateException.class)
        .hasMessageContaining("copyToHost");
    assertThatThrownBy(() -> shared.openColumns("n")).isInstanceOf(IllegalStateException.class);
    try (VectorSchemaRoot copy = shared.copyToHost(ordinary)) {
      assertThat(SampleBatches.counts(copy, 5, 10)).isTrue();
    }
    join("none").makeCurrent();
    assertThatThrownBy(shared::openOnDevice).hasMessageContaining("no GPU");
  }

  @Test
  void aHostBatchOpensOnTheDevice() {
    try (VectorSchemaRoot root = SampleBatches.counting(ordinary, 5, 400_000)) {
      SharedBatch shared = SharedBatch.fromBytes(owner.shareCopy(root).toBytes());
      otherGpu.makeCurrent();
      try (DeviceBatch opened = shared.openOnDevice();
          VectorSchemaRoot copy = opened.copyToHost(ordinary)) {
        assertThat(SampleBatches.counts(copy, 5, 400_000)).isTrue();
      }
    }
  }

  @Test
  void anImportWaitsForTheProducersEventAndReleasesItsMemoryOnce() {
    LocalDevice device = fabrics.get(owner).gpu().orElseThrow();
    DeviceContext context = device.gpu().context();
    long memory = context.call(driver -> driver.allocate(80)).orElseThrow();
    long event =
        context.call(
            driver -> {
              long stream = driver.createStream();
              long done = driver.createEvent();
              driver.zero(memory, 80, stream);
              driver.recordEvent(done, stream);
              return done;
            });
    AtomicInteger releases = new AtomicInteger();
    BiConsumer<Integer, Long> produce =
        (ordinal, offset) -> {
          CArray column = new CArray(10, 0, offset, List.of(0L, memory), List.of());
          new CDeviceArray(
                  new CArray(10, 0, 0, List.of(0L), List.of(column)),
                  2,
                  ordinal,
                  event,
                  releases::incrementAndGet)
              .exportTo(array);
          Data.exportSchema(
              ordinary,
              new org.apache.arrow.vector.types.pojo.Schema(
                  List.of(Field.nullable("n", new ArrowType.Int(64, true)))),
              null,
              ArrowSchema.wrap(schema));
        };

    produce.accept(device.ordinal(), 0L);
    try (DeviceBatch batch = DeviceBatch.importFrom(array, schema)) {
      assertThat(batch.buffers("n").get(1).address()).isEqualTo(memory);
      assertThat(values(batch)).containsExactly("n" + Collections.nCopies(10, 0));
      assertThat(releases).hasValue(0);
    }
    assertThat(releases).hasValue(1);

    produce.accept(1 - device.ordinal(), 0L);
    assertThatThrownBy(() -> DeviceBatch.importFrom(array, schema))
        .hasMessageContaining("Weft works on device");
    produce.accept(device.ordinal(), 2L);
    assertThatThrownBy(() -> DeviceBatch.importFrom(array, schema))
        .hasMessageContaining("starts at 2");
    assertThat(releases).hasValue(3);
  }

  @Test
  void anExportOutlivesItsTaskAndIsNotSharedInPlace() {
    scope = new Scope();
    DeviceBatch batch = counting(100);
    long address = batch.buffers("n").get(1).address();
    var place = ((DeviceSpan) batch.buffers("n").get(1)).place();
    batch.exportTo(array, schema);
    SharedBatch shared = batch.share();
    assertThat(((DeviceSpan) shared.openOnDevice().buffers("n").get(1)).place())
        .isNotEqualTo(place);
    counting(100);
    scope.end(/* failed= */ true);

    CDeviceArray exported = CDeviceArray.moveFrom(array);
    ArrowSchema.wrap(schema).release();
    assertThat(exported.event()).isNotZero();
    assertThat(exported.array().children().get(0).buffers()).endsWith(address);
    assertThat(used(owner)).isPositive();
    exported.release().run();
    await().until(() -> used(owner) == 0);
  }

  @ParameterizedTest
  @ValueSource(booleans = {true, false})
  void anExportedListWithNoValuesStillHasItsFirstOffset(boolean onDevice) {
    Field texts =
        new Field(
            "texts",
            FieldType.nullable(ArrowType.List.INSTANCE),
            List.of(Field.nullable("text", ArrowType.Utf8.INSTANCE)));
    Field lists = new Field("lists", FieldType.nullable(ArrowType.List.INSTANCE), List.of(texts));
    try (VectorSchemaRoot root = VectorSchemaRoot.create(new Schema(List.of(lists)), ordinary)) {
      root.setRowCount(3);
      if (onDevice) {
        try (DeviceBatch batch = DeviceBatch.upload(root)) {
          batch.exportTo(array, schema);
        }
      } else {
        SharedBatch shared = SharedBatch.fromBytes(owner.share(root, null).toBytes());
        shared.exportTo(array, schema);
        shared.release();
      }
    }

    // A device's struct begins with the host's.
    CDeviceArray exported = CDeviceArray.moveFrom(array);
    ArrowSchema.wrap(schema).release();
    var inner = exported.array().children().get(0).children().get(0);
    assertThat(List.of(inner, inner.children().get(0)))
        .allSatisfy(empty -> assertThat(empty.buffers().get(1)).isNotZero());
    exported.release().run();
    await().until(() -> used(owner) == 0);
  }

  @Test
  void sharingAndFreeingWaitForAJobsKernels() {
    DeviceContext context = fabrics.get(owner).gpu().orElseThrow().gpu().context();
    long stream = context.call(GpuDriver::createStream);
    Consumer<DeviceBatch> clear =
        batch ->
            context.run(driver -> driver.zero(batch.buffers("n").get(1).address(), 80, stream));
    try (DeviceBatch dropped = counting(10)) {
      clear.accept(dropped);
    }
    try (DeviceBatch successor = counting(10)) {
      context.run(driver -> driver.awaitStream(stream));
      assertThat(values(successor)).containsExactly("n" + LongStream.range(5, 15).boxed().toList());
      clear.accept(successor);
      assertThat(values(successor.share().openOnDevice()))
          .containsExactly("n" + Collections.nCopies(10, 0));
    }
  }

  @Test
  void aFullDeviceIsArrowsOutOfMemory() {
    assertThatThrownBy(() -> counting(3_000_000))
        .isInstanceOf(OutOfMemoryException.class)
        .hasMessageContaining("the device heap");
  }

  @ParameterizedTest
  @ValueSource(ints = {32, 64})
  void narrowDecimalsReachTheHostWithTheirValues(int bits) throws Exception {
    ByteBuffer unscaled = ByteBuffer.allocate(3 * bits / 8).order(ByteOrder.LITTLE_ENDIAN);
    IntStream.of(-5, 0, 123_456_789)
        .forEach(
            value -> {
              if (bits == 32) {
                unscaled.putInt(value);
              } else {
                unscaled.putLong(value);
              }
            });
    Field price = Field.nullable("price", new ArrowType.Decimal(9, 2, bits));
    Field row = new Field("row", FieldType.nullable(ArrowType.Struct.INSTANCE), List.of(price));
    DeviceBuffer memory = fabrics.get(owner).gpu().orElseThrow().allocate(unscaled.capacity());
    memory.upload(0, unscaled.flip());
    CArray prices = new CArray(3, 0, 0, List.of(0L, memory.address()), List.of());
    CArray rows = new CArray(3, 0, 0, List.of(0L), List.of(prices));
    new CDeviceArray(
            new CArray(3, 0, 0, List.of(0L), List.of(prices, rows)), 2, 0, 0, memory::close)
        .exportTo(array);
    Data.exportSchema(ordinary, new Schema(List.of(price, row)), null, ArrowSchema.wrap(schema));

    DeviceBatch batch = DeviceBatch.importFrom(array, schema);
    List<String> expected =
        List.of(
            "price[-0.05, 0.00, 1234567.89]",
            "row[{\"price\":-0.05}, {\"price\":0.00}, {\"price\":1234567.89}]");
    assertThat(values(batch)).isEqualTo(expected);
    try (VectorSchemaRoot copy = batch.share().copyToHost(ordinary)) {
      assertThat(SampleBatches.values(copy)).isEqualTo(expected);
    }
  }
}
