package io.weft.spark.shuffle.store;

import io.weft.fabric.heap.Block;
import io.weft.fabric.lease.Lease;
import io.weft.fabric.lease.ObjectReleasedException;
import java.util.List;
import org.openjdk.jcstress.annotations.Actor;
import org.openjdk.jcstress.annotations.Arbiter;
import org.openjdk.jcstress.annotations.Expect;
import org.openjdk.jcstress.annotations.JCStressTest;
import org.openjdk.jcstress.annotations.Outcome;
import org.openjdk.jcstress.annotations.State;
import org.openjdk.jcstress.infra.results.ZZZ_Result;

/** A reader pins a shuffle and checks the guard, while the owner frees the output. */
@JCStressTest
@Outcome(id = "true, false, true", expect = Expect.ACCEPTABLE, desc = "The memory waited")
@Outcome(id = "false, .*, true", expect = Expect.ACCEPTABLE, desc = "Turned away")
@Outcome(expect = Expect.FORBIDDEN, desc = "Freed under a reader, or never")
@State
public class PinAgainstFree {
  private final StoredOutput output = TwoRanks.newOutput();
  private final ShufflePins pins = new ShufflePins(TwoRanks.OWNERS_LEASES);
  private Lease lease;

  @Actor
  public void reader(ZZZ_Result result) {
    try {
      lease = TwoRanks.READERS_LEASES.take(pins.idOf(0));
      result.r1 = TwoRanks.read(output) == 1;
    } catch (ObjectReleasedException e) {
      result.r1 = false;
    }
  }

  @Actor
  public void owner() {
    pins.free(0, List.of(output));
  }

  @Arbiter
  public void afterBoth(ZZZ_Result result) {
    Block block = output.blocks().get(0);
    result.r2 = block.size() == 0;
    if (lease != null) {
      lease.close();
    }
    result.r3 = block.size() == 0;
    pins.free(0, List.of());
  }
}
