package io.weft.spark.plugin;

import io.weft.fabric.FabricException;
import io.weft.fabric.rank.Fabric;
import io.weft.spark.net.DriverRpc;
import io.weft.spark.report.ProcessState;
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
      driver.tell(new DriverProtocol.State(fabric.self().rank(), state));
      sent = state;
    } catch (FabricException e) {
      LOG.debug("Weft cannot tell the driver of its state", e);
    }
  }
}
