package io.weft.fabric.transport.gpu;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.weft.fabric.Device;
import io.weft.fabric.DeviceBuffer;
import io.weft.fabric.FabricException;
import io.weft.fabric.StagingBuffer;
import io.weft.fabric.device.PinnedMemory;
import io.weft.fabric.heap.Heap;
import io.weft.fabric.heap.HeapFullException;
import io.weft.fabric.memory.HostWindow;
import io.weft.fabric.rank.Fabric;
import io.weft.fabric.testing.Bytes;
import io.weft.fabric.testing.Gpus;
import io.weft.fabric.testing.LocalRanks;
import io.weft.fabric.transport.UnreachableException;
import io.weft.fabric.transport.shm.ShmTransport;
import java.nio.ByteBuffer;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

@Timeout(60)
class GpuTransportTest {
  private static final long SIZE = 16 << 20;
  private static final Map<String, String> CARD = Map.of("a0:00.0", "0000:17:00.0");

  private final LocalRanks ranks = new LocalRanks();

  @TempDir Path folder;
  private Gpus gpus;

  @BeforeEach
  void buildStandIn() {
    gpus = new Gpus("cuda", folder);
  }

  @AfterEach
  void stop() {
    ranks.close();
  }

  private Fabric join(Map<String, String> docaNics) throws UnreachableException {
    return ranks
        .join("only", SIZE, ShmTransport.PeerAccess.MAP, gpus.start(0, SIZE, docaNics))
        .fabric();
  }

  private static void assertRoundTrip(Device device) {
    byte[] sent = Bytes.random(1, 3_000_001);
    byte[] got = new byte[sent.length];
    try (DeviceBuffer first = device.allocate(sent.length);
        DeviceBuffer second = device.allocate(sent.length)) {
      first.upload(0, ByteBuffer.wrap(sent));
      first.copyTo(second).join();
      second.download(0, ByteBuffer.wrap(got));
    }
    assertThat(Arrays.mismatch(sent, got)).isEqualTo(-1);
  }

  @Test
  void makesItsContextOnFirstUseAndGivesEverythingBack() throws Exception {
    Fabric fabric = join(Map.of());
    fabric.heap().allocate(1);
    assertThat(gpus.standIn.counter("contexts")).isZero();

    assertRoundTrip(fabric.gpu().orElseThrow());
    long pinned = gpus.standIn.counter("pinnedAllocations");
    assertRoundTrip(fabric.gpu().orElseThrow());
    assertThat(gpus.standIn.counter("contexts")).isOne();
    assertThat(gpus.standIn.counter("pinnedAllocations")).isEqualTo(pinned);
    assertThat(fabric.gpu().orElseThrow().pciAddress()).isEqualTo("0000:a0:00.0");
    fabric.close();
    assertThat(gpus.standIn.counter("allocations")).isZero();
  }

  @Test
  void theSizeBoundsItAndFreedSpaceServesOneLargeBuffer() throws Exception {
    Device device = join(Map.of()).gpu().orElseThrow();
    List<DeviceBuffer> small = Stream.generate(() -> device.allocate(1 << 20)).limit(15).toList();
    assertThatThrownBy(() -> device.allocate(1 << 20))
        .isInstanceOf(FabricException.class)
        .hasMessageContaining("the device heap");
    small.forEach(DeviceBuffer::close);
    device.allocate(device.capacity()).close();
  }

  @Test
  void aRegionThatAPeerMayStillPutIntoIsNotReused() throws Exception {
    Heap heap = join(Map.of()).deviceHeap().orElseThrow();
    heap.commitDedicated(10 << 20).retire();
    heap.commitDedicated(10 << 20).abandon();
    assertThatThrownBy(() -> heap.commitDedicated(10 << 20)).isInstanceOf(HeapFullException.class);
  }

  @Test
  void jobsCannotPinMoreAndMoreMemory() throws Exception {
    PinnedMemory pinned = join(Map.of()).gpu().orElseThrow().gpu().pinned();
    long before = gpus.standIn.counter("pinnedAllocations");
    List<StagingBuffer> held = Stream.generate(() -> pinned.lendToJob(20 << 20)).limit(4).toList();
    assertThat(gpus.standIn.counter("pinnedAllocations") - before).isOne();
    held.forEach(StagingBuffer::close);
  }

  @Test
  void afterDocaFailsTheDriverStillReadsWhatIsThere() throws Exception {
    Fabric fabric = join(CARD);
    DeviceBuffer buffer = fabric.gpu().orElseThrow().allocate(8);
    buffer.upload(0, ByteBuffer.allocate(8).putLong(0, 42));
    gpus.standIn.fail("dma", 21);
    ByteBuffer word = ByteBuffer.allocate(8);
    buffer.download(0, word);
    assertThat(word.getLong(0)).isEqualTo(42);
    assertThat(fabric.deviceHeap()).isEmpty();
  }

  @Test
  void misuseIsAnException() throws Exception {
    Device device = join(Map.of()).gpu().orElseThrow();
    DeviceBuffer buffer = device.allocate(100);
    DeviceBuffer slice = buffer.slice(10, 20);
    assertThatThrownBy(() -> slice.upload(13, ByteBuffer.allocate(8)))
        .isInstanceOf(IndexOutOfBoundsException.class);
    assertThatThrownBy(() -> slice.copyTo(buffer)).isInstanceOf(IllegalArgumentException.class);
    assertThatThrownBy(
            () -> device.register(HostWindow.addressOf(ByteBuffer.allocateDirect(8)), 8, () -> {}))
        .hasMessageContaining("not device memory");
    buffer.close();
    assertThatThrownBy(slice::address).isInstanceOf(IllegalStateException.class);
    assertThatThrownBy(() -> slice.download(0, ByteBuffer.allocate(8)))
        .isInstanceOf(IllegalStateException.class);
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "cuInit",
        "cuDeviceGetCount",
        "cuDeviceGet",
        "cuDeviceGetName",
        "cuDeviceGetPCIBusId",
        "cuDeviceGetUuid_v2",
        "cuDeviceTotalMem_v2"
      })
  void aCallThatFailsAtStartUpIsNamed(String call) {
    gpus.standIn.fail(call, 999);
    assertThatThrownBy(() -> gpus.start(0, SIZE))
        .isInstanceOf(UnreachableException.class)
        .hasMessageContainingAll(call.replace("_v2", ""), "999");
  }

  @ParameterizedTest
  @CsvSource({
    "cuDevicePrimaryCtxRetain, 999",
    "cuCtxPushCurrent_v2, 999",
    "cuCtxPopCurrent_v2, 999",
    "cuStreamCreate, 999",
    "cuMemAlloc_v2, 999",
    "cuIpcGetMemHandle, 999",
    "cuMemHostAlloc, 999",
    "cuEventCreate, 999",
    "cuEventRecord, 999",
    "cuEventSynchronize, 999",
    "cuMemsetD8Async, 999",
    "cuMemcpyHtoDAsync_v2, 999",
    "cuMemcpyDtoDAsync_v2, 999",
    "cuMemcpyDtoHAsync_v2, 999",
    "execute, 700",
    "corrupt, came back changed"
  })
  void aDeviceThatFailsItsProofCarriesNothing(String call, String reason) throws Exception {
    Fabric fabric = join(Map.of());
    gpus.standIn.fail(call, 999);
    assertThat(fabric.deviceHeap()).isEmpty();
    assertThat(gpus.troubles).singleElement().asString().startsWith("cuda").contains(reason);
    if (!call.equals("execute")) {
      assertThat(gpus.standIn.counter("allocations")).isZero();
    }
  }

  @Test
  void aCopyOnAStreamThatFailsCompletesAndTheDeviceTakesNoMore() throws Exception {
    Fabric fabric = join(Map.of());
    Device device = fabric.gpu().orElseThrow();
    DeviceBuffer first = device.allocate(100);
    DeviceBuffer second = device.allocate(100);
    gpus.standIn.fail("execute", 1);
    assertThat(first.copyTo(second))
        .failsWithin(Duration.ofSeconds(20))
        .withThrowableThat()
        .withMessageContaining("code 700");
    assertThat(fabric.deviceHeap()).isEmpty();
    assertThatThrownBy(() -> device.allocate(1)).hasMessageContaining("code 700");
  }

  @ParameterizedTest
  @ValueSource(booleans = {true, false})
  void docaCopiesInPlaceOfTheDriver(boolean hasDmaBuf) throws Exception {
    gpus.standIn.fail("doca_gpu_dmabuf_fd", hasDmaBuf ? 0 : 4);
    Fabric fabric = join(CARD);
    Device device = fabric.gpu().orElseThrow();
    long byDriver = gpus.standIn.counter("bytesToDevice") + gpus.standIn.counter("bytesToHost");
    assertRoundTrip(device);
    assertThat(gpus.standIn.counter("bytesByDoca")).isGreaterThan(6_000_000);
    assertThat(gpus.standIn.counter("bytesToDevice") + gpus.standIn.counter("bytesToHost"))
        .isEqualTo(byDriver);
    assertThat(gpus.troubles).isEmpty();
    fabric.close();
    assertThat(gpus.standIn.counter("docaObjects") + gpus.standIn.counter("allocations")).isZero();
  }

  @ParameterizedTest
  @CsvSource({
    "doca_dev_open, doca_dev_open",
    "doca_gpu_create, doca_gpu_create",
    "doca_mmap_start, doca_mmap_start",
    "doca_ctx_start, doca_ctx_start",
    "doca_task_submit, a DMA task",
    "dma, a DMA task",
    "dmaMisses, came back changed"
  })
  void aDocaThatFailsLeavesTheCopiesToTheDriver(String call, String reason) throws Exception {
    gpus.standIn.fail(call, 21);
    assertRoundTrip(join(CARD).gpu().orElseThrow());
    assertThat(gpus.troubles.get(0)).startsWith("doca").contains(reason);
    assertThat(gpus.standIn.counter("docaObjects")).isZero();
  }
}
