package io.weft.spark.plugin;

import io.weft.fabric.FabricException;
import io.weft.fabric.rank.Fabric;
import io.weft.fabric.rank.Rank;
import io.weft.fabric.rank.Wire;
import io.weft.spark.net.DriverRpc;
import io.weft.spark.report.ProcessState;
import io.weft.spark.report.Statistics;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Tells the driver of this process's state when that has changed. Runs in each round of upkeep. */
final class StateSender implements Runnable {
  private static final Logger LOG = LoggerFactory.getLogger(StateSender.class);
  private static final int ROUNDS_BETWEEN_MESSAGES = 5;

  private final Fabric fabric;
  private final DriverRpc driver;
  private @Nullable ProcessState sent;
  private int roundsToWait;

  StateSender(Fabric fabric, DriverRpc driver) {
    this.fabric = fabric;
    this.driver = driver;
  }

  /** The driver's side. */
  static byte[] answer(byte[] request, Statistics statistics) {
    return Wire.decode(
        request,
        in -> {
          statistics.noteState(new Rank(in.readUTF()), ProcessState.readFrom(in));
          return new byte[0];
        });
  }

  @Override
  public void run() {
    if (roundsToWait > 0) {
      roundsToWait--;
      return;
    }
    ProcessState state = ProcessState.of(fabric);
    if (state.equals(sent)) {
      return;
    }
    roundsToWait = ROUNDS_BETWEEN_MESSAGES - 1;
    try {
      driver.ask(
          DriverRpc.Desk.STATES,
          Wire.encode(
              out -> {
                out.writeUTF(fabric.self().rank().name());
                state.writeTo(out);
              }));
      sent = state;
    } catch (FabricException e) {
      LOG.debug("Weft cannot tell the driver of its state", e);
    }
  }
}
