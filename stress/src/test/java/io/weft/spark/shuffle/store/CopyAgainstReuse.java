package io.weft.spark.shuffle.store;

import java.nio.ByteBuffer;
import org.openjdk.jcstress.annotations.Actor;
import org.openjdk.jcstress.annotations.Arbiter;
import org.openjdk.jcstress.annotations.Expect;
import org.openjdk.jcstress.annotations.JCStressTest;
import org.openjdk.jcstress.annotations.Outcome;
import org.openjdk.jcstress.annotations.State;
import org.openjdk.jcstress.infra.results.J_Result;

/** A reader copies and then checks the guard, while the owner revokes it and reuses the memory. */
@JCStressTest
@Outcome(id = "1", expect = Expect.ACCEPTABLE, desc = "The output's own bytes")
@Outcome(id = "0", expect = Expect.ACCEPTABLE, desc = "Turned away")
@Outcome(expect = Expect.FORBIDDEN, desc = "Another output's bytes passed the check")
@State
public class CopyAgainstReuse {
  private final StoredOutput output = TwoRanks.newOutput();

  @Actor
  public void reader(J_Result result) {
    result.r1 = TwoRanks.read(output);
  }

  @Actor
  public void owner() {
    output.revoke();
    output.blocks().get(0).put(0, ByteBuffer.allocate(Long.BYTES).putLong(0, 2));
  }

  @Arbiter
  public void free(J_Result unused) {
    output.free();
  }
}
