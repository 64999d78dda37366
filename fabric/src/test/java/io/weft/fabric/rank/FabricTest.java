package io.weft.fabric.rank;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import io.weft.fabric.heap.MemoryBudget;
import io.weft.fabric.testing.OpaqueTransport;
import io.weft.fabric.transport.Transport;
import io.weft.fabric.transport.shm.ShmTransport;
import io.weft.nativeloader.LibraryLoader;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.ObjectInputStream;
import java.io.ObjectOutputStream;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.constraints.Size;
import org.junit.jupiter.api.Test;

class FabricTest {
  private final LocalDirectory directory = new LocalDirectory();

  private Fabric join(String name, Transport... transports) {
    Fabric.Upkeep eager = new Fabric.Upkeep(Duration.ofMillis(10), Duration.ofMillis(10));
    return Fabric.join(
        new Rank(name), List.of(transports), MemoryBudget.fixed(16 << 20), directory, eager);
  }

  private static Transport shm() throws Exception {
    return ShmTransport.start(new LibraryLoader(List.of()), null, ShmTransport.PeerAccess.MAP);
  }

  @Test
  void eachPairUsesTheFirstTransportThatReaches() throws Exception {
    try (Fabric both = join("both", shm(), new OpaqueTransport());
        Fabric near = join("near", shm());
        Fabric far = join("far", new OpaqueTransport())) {
      assertThat(both.peer(near.self().rank()).transport().name()).isEqualTo("shm");
      assertThat(both.peer(far.self().rank()).transport().name()).isEqualTo("opaque");
      assertThat(both.peer(far.self().rank()).refusals()).containsOnlyKeys("shm");
      assertThatThrownBy(() -> near.peer(far.self().rank()))
          .isInstanceOf(NoRouteException.class)
          .hasMessageContaining("it does not run this transport");
    }
  }

  @Test
  void idleRegionsAreRetiredAndWithdrawn() throws Exception {
    try (Fabric fabric = join("only", shm())) {
      fabric.heap().free(fabric.heap().allocate(1));
      await().until(() -> fabric.committedBytes() == 0);
      assertThat(directory.find(List.of(new Rank("only"))).get(0).regions()).isEmpty();
      assertThat(directory.peakBytes()).isEqualTo(8 << 20);
    }
  }

  @Test
  void aRankGivenUpForDeadDoesNotComeBack() throws Exception {
    try (Fabric zombie = join("zombie", shm())) {
      directory.leave(new Rank("zombie"));
      zombie.heap().allocate(1);
      assertThat(directory.find(List.of(new Rank("zombie")))).isEmpty();
    }
  }

  @Property(seed = "2", tries = 50)
  void entriesSurviveTheWire(
      @ForAll String name,
      @ForAll @Size(max = 5) Map<String, String> strings,
      @ForAll int regionId,
      @ForAll long size)
      throws Exception {
    Member member =
        new Member(
            new Rank(name),
            strings,
            Map.of(regionId, new Member.Exported(size, strings)),
            size,
            regionId);
    ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    try (ObjectOutputStream out = new ObjectOutputStream(bytes)) {
      out.writeObject(member);
    }
    assertThat(new ObjectInputStream(new ByteArrayInputStream(bytes.toByteArray())).readObject())
        .isEqualTo(member);
  }
}
