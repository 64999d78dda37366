package io.weft.spark.share.values;

import java.util.function.BooleanSupplier;
import org.apache.spark.SparkEnv;
import org.apache.spark.storage.BlockId;
import org.apache.spark.storage.RDDBlockId;
import org.apache.spark.storage.StorageLevel;
import org.apache.spark.util.Utils;

/**
 * Keeps dynamic allocation from releasing an executor whose values have no lineage. Spark keeps one
 * that has cached data, so this caches a byte.
 */
final class ExecutorPin {
  private static final BlockId BLOCK = new RDDBlockId(Integer.MAX_VALUE, 0);

  private final SparkEnv env;
  private final boolean needed;

  ExecutorPin(SparkEnv env) {
    this.env = env;
    this.needed =
        Utils.isDynamicAllocationEnabled(env.conf()) && !env.executorId().equals("driver");
  }

  /** Also removes a block that has migrated here from a decommissioned executor. */
  synchronized void update(BooleanSupplier holdsValues) {
    if (!needed) {
      return;
    }
    boolean pinned = env.blockManager().blockInfoManager().get(BLOCK).isDefined();
    boolean wanted = holdsValues.getAsBoolean();
    if (wanted && !pinned) {
      env.blockManager()
          .putSingle(
              BLOCK,
              new byte[1],
              StorageLevel.MEMORY_ONLY(),
              /* tellMaster= */ true,
              scala.reflect.ClassTag$.MODULE$.apply(byte[].class));
    } else if (pinned && !wanted) {
      env.blockManager().removeBlock(BLOCK, /* tellMaster= */ true);
    }
  }
}
