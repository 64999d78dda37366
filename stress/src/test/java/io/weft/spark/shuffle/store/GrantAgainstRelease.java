package io.weft.spark.shuffle.store;

import io.weft.fabric.lease.Contents;
import io.weft.fabric.lease.Lease;
import io.weft.fabric.lease.ObjectId;
import io.weft.fabric.lease.ObjectReleasedException;
import java.util.concurrent.atomic.AtomicInteger;
import org.openjdk.jcstress.annotations.Actor;
import org.openjdk.jcstress.annotations.Arbiter;
import org.openjdk.jcstress.annotations.Expect;
import org.openjdk.jcstress.annotations.JCStressTest;
import org.openjdk.jcstress.annotations.Outcome;
import org.openjdk.jcstress.annotations.State;
import org.openjdk.jcstress.infra.results.III_Result;

/** A reader takes a lease while the owner releases the object. */
@JCStressTest
@Outcome(id = "1, 0, 1", expect = Expect.ACCEPTABLE, desc = "Freed once, after the lease")
@Outcome(id = "0, 1, 1", expect = Expect.ACCEPTABLE, desc = "Refused, and freed once")
@Outcome(expect = Expect.FORBIDDEN, desc = "Freed under a lease, twice, or never")
@State
public class GrantAgainstRelease {
  private final AtomicInteger frees = new AtomicInteger();
  private final ObjectId id = TwoRanks.OWNERS_LEASES.publish(Contents.NONE, frees::incrementAndGet);
  private Lease lease;

  @Actor
  public void reader(III_Result result) {
    try {
      lease = TwoRanks.READERS_LEASES.take(id);
      result.r1 = 1;
    } catch (ObjectReleasedException e) {
      result.r1 = 0;
    }
  }

  @Actor
  public void owner() {
    TwoRanks.OWNERS_LEASES.release(id);
  }

  @Arbiter
  public void afterBoth(III_Result result) {
    result.r2 = frees.get();
    if (lease != null) {
      lease.close();
    }
    result.r3 = frees.get();
  }
}
