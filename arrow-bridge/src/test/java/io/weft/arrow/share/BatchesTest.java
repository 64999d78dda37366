package io.weft.arrow.share;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.weft.arrow.BatchUnavailableException;
import io.weft.arrow.SharedBatch;
import io.weft.arrow.SharedDictionaries;
import io.weft.arrow.format.BatchStreams;
import io.weft.arrow.format.Columns;
import io.weft.arrow.memory.Scope;
import io.weft.arrow.testing.SampleBatches;
import io.weft.fabric.lease.Leases;
import io.weft.fabric.lease.ObjectId;
import io.weft.fabric.lease.ObjectReleasedException;
import io.weft.fabric.rank.Fabric;
import io.weft.fabric.rank.Rank;
import io.weft.fabric.share.SharedMemory;
import io.weft.fabric.testing.Footprint;
import io.weft.fabric.testing.LocalRanks;
import io.weft.fabric.transport.shm.ShmTransport;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.function.Function;
import java.util.stream.Stream;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.constraints.IntRange;
import net.jqwik.api.lifecycle.AfterProperty;
import org.apache.arrow.c.ArrowArray;
import org.apache.arrow.c.ArrowSchema;
import org.apache.arrow.c.CDataDictionaryProvider;
import org.apache.arrow.c.Data;
import org.apache.arrow.memory.ArrowBuf;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.memory.OutOfMemoryException;
import org.apache.arrow.memory.RootAllocator;
import org.apache.arrow.vector.BigIntVector;
import org.apache.arrow.vector.FieldVector;
import org.apache.arrow.vector.ValueVector;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.arrow.vector.complex.ListVector;
import org.apache.arrow.vector.complex.impl.UnionListWriter;
import org.apache.arrow.vector.dictionary.Dictionary;
import org.apache.arrow.vector.dictionary.DictionaryEncoder;
import org.apache.arrow.vector.dictionary.DictionaryProvider.MapDictionaryProvider;
import org.apache.arrow.vector.types.pojo.ArrowType;
import org.apache.arrow.vector.types.pojo.DictionaryEncoding;
import org.apache.arrow.vector.types.pojo.Field;
import org.apache.arrow.vector.types.pojo.FieldType;
import org.apache.arrow.vector.types.pojo.Schema;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

class BatchesTest {
  private static final long HEAP = 16 << 20;

  private final LocalRanks ranks = new LocalRanks();
  private final Map<Batches, Fabric> fabrics = new HashMap<>();
  private final Map<Batches, Leases> leases = new HashMap<>();
  private final Batches owner = join("owner", ShmTransport.PeerAccess.MAP);
  private final Batches mapper = join("mapper", ShmTransport.PeerAccess.MAP);
  private final Batches copier = join("copier", ShmTransport.PeerAccess.READ_AND_WRITE_CALLS);
  private final BufferAllocator ordinary = new RootAllocator();
  private Scope scope = Scope.PROCESS;

  private Batches join(String name, ShmTransport.PeerAccess access) {
    LocalRanks.Node node = ranks.join(name, HEAP, access);
    Leases own = new Leases(node.fabric(), node.messenger());
    Batches batches = new Batches(SharedMemory.of(node.fabric(), own, null), () -> scope);
    fabrics.put(batches, node.fabric());
    leases.put(batches, own);
    return batches;
  }

  @AfterEach
  @AfterProperty
  void stop() {
    ranks.close();
    ordinary.close();
  }

  private long used(Batches batches) {
    return fabrics.get(batches).heap().usedBytes();
  }

  private SharedBatch handle(BatchId id, Batches in) {
    in.makeCurrent();
    return SharedBatch.fromBytes(id.toBytes());
  }

  private static long address(VectorSchemaRoot root) {
    return root.getVector(0).getDataBuffer().memoryAddress();
  }

  @Property(tries = 40, seed = "1")
  void everyTypeSurvivesEveryWay(
      @ForAll long seed, @ForAll @IntRange(max = 300) int rows, @ForAll boolean inHeap)
      throws IOException {
    List<String> expected;
    BatchId id;
    ByteArrayOutputStream stream = new ByteArrayOutputStream();
    try (VectorSchemaRoot root =
        SampleBatches.everyType(inHeap ? owner.allocator() : ordinary, seed, rows)) {
      expected = SampleBatches.values(root);
      BatchStreams.write(root, stream);
      id = owner.share(root, null);
      assertThat(root.getRowCount()).isZero();
      assertThat(owner.allocator().getAllocatedMemory() + ordinary.getAllocatedMemory()).isZero();
    }
    List<Integer> some = new Random(seed).ints(4, 0, expected.size()).boxed().toList();
    for (Function<Columns, VectorSchemaRoot> way :
        List.<Function<Columns, VectorSchemaRoot>>of(
            columns -> owner.open(id, ordinary, columns),
            columns -> mapper.open(id, mapper.allocator(), columns),
            columns -> copier.open(id, copier.allocator(), columns),
            columns -> read(stream, columns))) {
      try (VectorSchemaRoot whole = way.apply(Columns.ALL);
          VectorSchemaRoot part = way.apply(Columns.at(some))) {
        assertThat(SampleBatches.values(whole)).isEqualTo(expected);
        assertThat(whole.getSchema()).isEqualTo(SampleBatches.everyType());
        assertThat(SampleBatches.values(part)).isEqualTo(some.stream().map(expected::get).toList());
      }
    }
    mapper.release(id);
    assertThat(used(owner) + used(mapper) + used(copier)).isZero();
  }

  private VectorSchemaRoot read(ByteArrayOutputStream stream, Columns columns) {
    try {
      return BatchStreams.read(
          new ByteArrayInputStream(stream.toByteArray()), columns, ordinary, scope);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  @Test
  void aBatchThatFillsTheHeapIsSharedAndOpenedWithNoCopy() {
    int rows = 1_800_000;
    try (VectorSchemaRoot root = SampleBatches.counting(owner.allocator(), 5, rows)) {
      SharedBatch shared = handle(owner.share(root, null), mapper);
      try (VectorSchemaRoot view = shared.open()) {
        assertThat(Footprint.isInView(address(view))).isTrue();
        assertThat(SampleBatches.counts(view, 5, rows)).isTrue();
        assertThat(fabrics.get(mapper).committedBytes()).isZero();
      }
    }
  }

  @Test
  void aColumnThatIsNestedTooDeeplyIsRefused() {
    Field field = Field.nullable("deep", new ArrowType.Int(64, true));
    for (int levels = 2; levels <= 101; levels++) {
      field = new Field("deep", FieldType.nullable(ArrowType.Struct.INSTANCE), List.of(field));
      if (levels >= 100) {
        try (VectorSchemaRoot root =
            VectorSchemaRoot.create(new Schema(List.of(field)), ordinary)) {
          if (levels == 100) {
            handle(owner.share(root, null), mapper).open().close();
          } else {
            assertThatThrownBy(() -> owner.share(root, null))
                .hasMessageContaining("'deep' is nested more than 100 levels");
          }
        }
      }
    }
  }

  @Test
  void aFullHeapLeavesTheRootAsItWas() {
    try (VectorSchemaRoot root = SampleBatches.counting(ordinary, 0, 3_000_000)) {
      assertThatThrownBy(() -> owner.share(root, null))
          .isInstanceOf(OutOfMemoryException.class)
          .hasMessageContaining("limit of 16.0 MiB");
      assertThat(SampleBatches.counts(root, 0, 3_000_000)).isTrue();
    }
    assertThatThrownBy(() -> owner.allocator().buffer(Long.MAX_VALUE))
        .isInstanceOf(OutOfMemoryException.class);
    assertThat(owner.allocator().getAllocatedMemory()).isZero();
    try (ArrowBuf beyond = owner.scratch().buffer(2 * HEAP)) {
      beyond.setLong(2 * HEAP - 8, 1);
    }
  }

  @Test
  void childAllocatorsHaveLimitsAndFindLeaks() {
    owner.allocator().close();
    BufferAllocator child = owner.allocator().newChildAllocator("child", 0, 1024);
    assertThatThrownBy(() -> child.buffer(1025)).isInstanceOf(OutOfMemoryException.class);
    assertThat(child.buffer(100).memoryAddress() % 64).isZero();
    assertThat(used(owner)).isEqualTo(128);
    assertThatThrownBy(child::close).hasMessageContaining("outstanding buffers");
  }

  @Test
  void noWriteReachesASharedBatch() {
    try (BufferAllocator other = owner.allocator().newChildAllocator("other", 0, HEAP);
        VectorSchemaRoot sliced = SampleBatches.counting(owner.allocator(), 0, 1000);
        VectorSchemaRoot slice = sliced.slice(0, 8);
        VectorSchemaRoot lent = SampleBatches.counting(owner.allocator(), 0, 1000);
        ArrowBuf loan =
            lent.getVector(0)
                .getDataBuffer()
                .getReferenceManager()
                .retain(lent.getVector(0).getDataBuffer(), other);
        VectorSchemaRoot alone = SampleBatches.counting(owner.allocator(), 0, 1000)) {
      ArrowBuf stale = alone.getVector(0).getDataBuffer();
      List<BatchId> ids =
          Stream.of(sliced, lent, alone).map(root -> owner.share(root, null)).toList();
      ((BigIntVector) slice.getVector(0)).set(0, -1);
      loan.setLong(0, -1);
      ((BigIntVector) alone.getVector(0)).setSafe(0, -1);
      assertThatThrownBy(() -> stale.setLong(0, -1)).isInstanceOf(IllegalStateException.class);
      for (BatchId id : ids) {
        for (Batches reader : List.of(owner, mapper, copier, owner)) {
          try (VectorSchemaRoot earlier = reader.open(id, ordinary, Columns.ALL);
              VectorSchemaRoot view = reader.open(id, ordinary, Columns.ALL)) {
            ((BigIntVector) view.getVector(0)).set(1, -1);
            assertThat(SampleBatches.counts(earlier, 0, 1000)).isTrue();
          }
        }
      }
    }
  }

  @Test
  void aViewOutlivesTheReleaseAndTheOwner() {
    BatchId id = owner.share(SampleBatches.counting(owner.allocator(), 0, 1000), null);
    SharedBatch other =
        handle(owner.share(SampleBatches.counting(owner.allocator(), 0, 1), null), mapper);
    SharedBatch shared = handle(id, mapper);
    VectorSchemaRoot view = shared.open();
    ByteBuffer pointer = view.getVector(0).getDataBuffer().nioBuffer(0, 8);
    shared.release();
    SampleBatches.counting(owner.allocator(), 7777, 1000).close();
    assertThatThrownBy(shared::open)
        .hasMessageContaining("was released")
        .extracting("reason")
        .isEqualTo(BatchUnavailableException.Reason.RELEASED);
    fabrics.get(owner).close();
    assertThatThrownBy(other::open)
        .hasMessageContaining("is lost")
        .extracting("reason")
        .isEqualTo(BatchUnavailableException.Reason.LOST);
    other.release();
    assertThat(SampleBatches.counts(view, 0, 1000)).isTrue();
    view.close();
    assertThatThrownBy(() -> SampleBatches.counts(view, 0, 1000))
        .isInstanceOf(IndexOutOfBoundsException.class);
    assertThat(pointer.getLong(0)).as("a stale pointer does not fault").isZero();
  }

  @Test
  void aSmallAllocatorLeavesNoLease() {
    BatchId id = owner.share(SampleBatches.everyType(owner.allocator(), 1, 300), null);
    for (Batches reader : List.of(owner, mapper, copier)) {
      for (long limit : new long[] {0, 5000, id.sizeInBytes() - 1}) {
        try (BufferAllocator small = new RootAllocator(limit)) {
          assertThatThrownBy(() -> reader.open(id, small, Columns.ALL))
              .isInstanceOf(OutOfMemoryException.class);
        }
        assertThat(leases.get(owner).grantedCount()).isZero();
      }
    }
  }

  @Test
  void transferredVectorsOutliveTheirTaskAndAFailureReleasesItsBatches() {
    scope = new Scope();
    BatchId kept = owner.share(SampleBatches.counting(owner.allocator(), 0, 10), null);
    VectorSchemaRoot forgotten = mapper.open(kept, ordinary, Columns.ALL);
    try (BigIntVector transferred = new BigIntVector("n", ordinary)) {
      forgotten.getVector(0).makeTransferPair(transferred).transfer();
      scope.end(false);
      assertThat(leases.get(owner).grantedCount()).isEqualTo(1);
      assertThat(transferred.get(9)).isEqualTo(9);
    }
    scope = new Scope();
    BatchId doomed = owner.share(SampleBatches.counting(owner.allocator(), 0, 10), null);
    scope.end(true);
    assertThatThrownBy(() -> mapper.open(doomed, ordinary, Columns.ALL))
        .isInstanceOf(ObjectReleasedException.class);
    owner.release(kept);
    assertThat(used(owner)).isZero();
  }

  @Test
  void childrenThatAWriterAddedAndBatchesWithoutColumnsSurvive() {
    try (ListVector list = ListVector.empty("list", owner.allocator());
        VectorSchemaRoot root = VectorSchemaRoot.of(list)) {
      UnionListWriter writer = list.getWriter();
      writer.startList();
      writer.writeInt(1);
      writer.writeFloat8(2.5);
      writer.endList();
      list.setValueCount(1);
      assertThatThrownBy(() -> owner.share(root, null)).hasMessageContaining("setRowCount");
      root.setRowCount(1);
      SharedBatch shared = handle(owner.share(root, null), mapper);
      try (VectorSchemaRoot view = shared.open();
          VectorSchemaRoot none = shared.openColumns()) {
        assertThat(SampleBatches.values(view)).containsExactly("list[[1,2.5]]");
        assertThat(List.of(none.getRowCount(), none.getFieldVectors().size()))
            .containsExactly(1, 0);
      }
      assertThatThrownBy(() -> shared.openColumns("lust"))
          .hasMessageContaining("no column 'lust' among [list]");
      assertThat(leases.get(owner).grantedCount()).isZero();
    }
    BatchId empty = owner.share(new VectorSchemaRoot(List.of(), List.of(), 7), null);
    assertThat(copier.open(empty, ordinary, Columns.ALL).getRowCount()).isEqualTo(7);
  }

  @Test
  void dictionariesTravelAndTheCInterfaceGivesTheSameBytes() {
    SharedBatch shared;
    try (VectorSchemaRoot values = SampleBatches.counting(ordinary, 100, 5);
        VectorSchemaRoot plain = SampleBatches.counting(ordinary, 102, 3)) {
      Dictionary dictionary =
          new Dictionary(values.getVector(0), new DictionaryEncoding(9, true, null));
      VectorSchemaRoot root =
          VectorSchemaRoot.of(
              (FieldVector) DictionaryEncoder.encode(plain.getVector(0), dictionary));
      assertThatThrownBy(() -> owner.share(root, new MapDictionaryProvider()))
          .hasMessageContaining("dictionary 9");
      shared = handle(owner.share(root, new MapDictionaryProvider(dictionary)), mapper);
      assertThat(SampleBatches.counts(values, 100, 5)).isTrue();
    }
    try (VectorSchemaRoot view = shared.open();
        SharedDictionaries dictionaries = shared.openDictionaries();
        ValueVector decoded = DictionaryEncoder.decode(view.getVector(0), dictionaries.lookup(9))) {
      assertThat(decoded).hasToString("[102, 103, 104]");
      assertThat(dictionaries.lookup(9).getEncoding().isOrdered()).isTrue();
    }
    try (ArrowArray array = ArrowArray.allocateNew(ordinary);
        ArrowSchema schema = ArrowSchema.allocateNew(ordinary);
        CDataDictionaryProvider dictionaries = new CDataDictionaryProvider()) {
      shared.exportTo(array.memoryAddress(), schema.memoryAddress());
      shared.release();
      try (VectorSchemaRoot imported =
          Data.importVectorSchemaRoot(ordinary, array, schema, dictionaries)) {
        assertThat(Footprint.isInView(address(imported))).isTrue();
        assertThat(imported.getVector(0)).hasToString("[2, 3, 4]");
        long id = imported.getVector(0).getField().getDictionary().getId();
        assertThat(dictionaries.lookup(id).getVector()).hasToString("[100, 101, 102, 103, 104]");
      }
    }
    assertThat(used(owner) + mapper.allocator().getAllocatedMemory()).isZero();
  }

  @Property(tries = 200, seed = "2")
  void aDamagedDescriptorIsRefused(@ForAll @IntRange(max = 128 * 8 - 1) int bit) {
    byte[] descriptor = new BatchId(new ObjectId(new Rank("7"), 1, 2), 3, 4, false).toBytes();
    assertThat(SharedBatch.fromBytes(descriptor).toBytes()).isEqualTo(descriptor);
    descriptor[bit / 8] ^= (byte) (1 << bit % 8);
    assertThatThrownBy(() -> SharedBatch.fromBytes(descriptor))
        .isInstanceOf(IllegalArgumentException.class);
  }
}
