package io.weft.fabric.share;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import io.weft.fabric.heap.Block;
import io.weft.fabric.heap.Heap;
import io.weft.fabric.heap.HeapFullException;
import io.weft.fabric.lease.Contents;
import io.weft.fabric.lease.Extent;
import io.weft.fabric.lease.Lease;
import io.weft.fabric.lease.Leases;
import io.weft.fabric.lease.ObjectId;
import io.weft.fabric.testing.Bytes;
import io.weft.fabric.testing.Damage;
import io.weft.fabric.testing.LocalRanks;
import io.weft.fabric.transport.shm.ShmTransport;
import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.UUID;
import net.jqwik.api.Example;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.lifecycle.AfterTry;
import net.jqwik.api.lifecycle.BeforeTry;

class SpillableObjectsTest implements SpillableObjects.Disk {
  private static final int HEAP = 4 << 20;
  private static final int LENGTH = 1_500_000;

  private final List<File> files = new ArrayList<>();
  private LocalRanks ranks;
  private Heap heap;
  private Leases leases;
  private SpillableObjects objects;

  @BeforeTry
  void start() {
    ranks = new LocalRanks();
    LocalRanks.Node node = ranks.join("rank", HEAP, ShmTransport.PeerAccess.MAP);
    heap = node.fabric().heap();
    leases = new Leases(node.fabric(), node.messenger());
    objects = new SpillableObjects(node.fabric(), leases, this);
  }

  @AfterTry
  void stop() {
    ranks.close();
    files.forEach(File::delete);
    files.clear();
  }

  @Override
  public File newFile() {
    files.add(new File(System.getProperty("java.io.tmpdir"), "weft-" + UUID.randomUUID()));
    return files.get(files.size() - 1);
  }

  @Override
  public OutputStream write(File file) throws IOException {
    return Files.newOutputStream(file.toPath());
  }

  @Override
  public InputStream read(File file) throws IOException {
    return Files.newInputStream(file.toPath());
  }

  @Override
  public void spilled() {}

  /** Its extents overlap, leave gaps and begin anywhere. */
  private ObjectId publish(long seed) throws HeapFullException {
    Block block = heap.allocateEvicting(LENGTH);
    block.put(0, ByteBuffer.wrap(Bytes.random(seed, LENGTH)));
    Random random = new Random(seed);
    List<Extent> extents = new ArrayList<>(List.of(Extent.EMPTY));
    for (int left = 1 + random.nextInt(6); left > 0; left--) {
      int start = random.nextInt(LENGTH);
      extents.add(
          Extent.in(
              block, start, 1 + random.nextInt(Math.min(LENGTH - start, 1 << random.nextInt(22)))));
    }
    return objects.publish(new Contents(new byte[0], extents), block::free, () -> {});
  }

  private List<String> contentOf(ObjectId id) {
    try (Lease lease = leases.take(id)) {
      return lease.contents().extents().stream()
          .skip(1)
          .map(
              extent -> {
                byte[] bytes = new byte[(int) extent.length()];
                lease.get(List.of(new Lease.Read(extent, 0, ByteBuffer.wrap(bytes))));
                return extent.offset() % Heap.ALIGNMENT
                    + " "
                    + bytes.length
                    + " "
                    + Arrays.hashCode(bytes);
              })
          .toList();
    }
  }

  @Property(tries = 15, seed = "1")
  void moreThanTheHeapHoldsComesBackAsItWasAndLeavesNothing(@ForAll long seed)
      throws HeapFullException {
    Map<ObjectId, List<String>> contents = new LinkedHashMap<>();
    for (int i = 0; i < 5; i++) {
      ObjectId id = publish(seed + i);
      contents.put(id, contentOf(id));
    }

    for (int round = 0; round < 2; round++) {
      contents.forEach((id, before) -> assertThat(contentOf(id)).isEqualTo(before));
      heap.giveBack(HEAP);
      assertThat(heap.usedBytes()).isZero();
    }

    assertThat(files).hasSize(5);
    contents.keySet().forEach(leases::release);
    assertThat(files).noneMatch(File::exists);
  }

  @Example
  void aLeasedObjectStaysAndADamagedFileIsNoticed() throws Exception {
    ObjectId id = publish(1);
    try (Lease unused = leases.take(id)) {
      heap.giveBack(HEAP);
      assertThat(files).isEmpty();
    }
    heap.giveBack(HEAP);
    Path file = files.get(0).toPath();
    Files.write(file, Damage.flipBit(Files.readAllBytes(file), 3));

    assertThatThrownBy(() -> leases.take(id)).hasMessageContaining("is damaged");
    assertThat(heap.usedBytes()).isZero();
    await().until(() -> leases.grantedCount() == 0);
  }
}
