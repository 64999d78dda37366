package io.weft.spark.net;

/** Asks a part of the driver, from an executor or from the driver itself. */
@FunctionalInterface
public interface DriverRpc {
  /** The parts that answer. None may block, as one thread serves all plugins. */
  enum Desk {
    TEAMS,
    TABLES,
    BROADCASTS,
    SPILLS,
    STATES,
    MEMFABRIC,
    HOST_VALUES,
    VALUES
  }

  /** Throws {@link io.weft.fabric.FabricException} if the driver is out of reach. */
  byte[] ask(Desk desk, byte[] request);
}
