package io.weft.fabric.transport;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.weft.fabric.FabricException;
import io.weft.fabric.conformance.Conformance;
import io.weft.fabric.conformance.Owner;
import io.weft.fabric.heap.Block;
import io.weft.fabric.heap.MemoryBudget;
import io.weft.fabric.memory.Window;
import io.weft.fabric.rank.Fabric;
import io.weft.fabric.rank.LocalDirectory;
import io.weft.fabric.rank.Peer;
import io.weft.fabric.rank.Rank;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** What every transport must do. A subclass supplies the transport. */
@Timeout(60)
public abstract class TransportConformance {

  private final LocalDirectory directory = new LocalDirectory();
  private final List<Fabric> joined = new ArrayList<>();
  private String transportName;
  protected Fabric owner;
  protected Fabric reader;
  protected Peer peer;

  protected abstract Transport startTransport() throws Exception;

  /** The one under test first. */
  protected List<Transport> startTransports() throws Exception {
    return List.of(startTransport());
  }

  protected Fabric join(String name) throws Exception {
    List<Transport> transports = startTransports();
    transportName = transports.get(0).name();
    Fabric fabric =
        Fabric.join(
            new Rank(name),
            transports,
            MemoryBudget.fixed(256 << 20),
            directory,
            Conformance.UPKEEP);
    joined.add(fabric);
    return fabric;
  }

  @BeforeEach
  void joinTwoRanks() throws Exception {
    owner = join("owner");
    reader = join("reader");
    peer = reader.peer(new Rank("owner"));
  }

  @AfterEach
  void leave() {
    joined.forEach(Fabric::close);
  }

  @ParameterizedTest
  @EnumSource
  void conforms(Conformance.Check check) {
    new Conformance(reader, peer.rank(), transportName, new Owner(owner)::answer).run(check);
  }

  @Test
  void aRankCanJoinAfterOthersHaveStarted() throws Exception {
    Block block = owner.deviceHeap().orElse(owner.heap()).allocate(8);
    peer.window(block.regionId()).putSignal(block.offset(), 42);
    Peer fromLate = join("late").peer(new Rank("owner"));
    assertThat(fromLate.window(block.regionId()).getSignal(block.offset())).isEqualTo(42);
  }

  @Test
  void closingUnderRunningCopiesEndsThemWithAnException() throws Exception {
    Block block = owner.deviceHeap().orElse(owner.heap()).allocate(1 << 20);
    Window window = peer.window(block.regionId());
    CountDownLatch copying = new CountDownLatch(1);
    CompletableFuture<Void> copies =
        CompletableFuture.runAsync(
            () -> {
              ByteBuffer target = ByteBuffer.allocate(1 << 20);
              while (true) {
                window.get(block.offset(), target);
                copying.countDown();
              }
            });
    copying.await();
    reader.close();
    assertThatThrownBy(copies::join).hasCauseInstanceOf(FabricException.class);
  }
}
