package io.weft.spark.shuffle.read;

import io.weft.fabric.rank.Rank;
import io.weft.spark.shuffle.format.BlockRange;
import io.weft.spark.shuffle.format.WeftShuffleHandle;
import java.util.ArrayList;
import java.util.List;
import org.apache.spark.SparkEnv;
import org.apache.spark.TaskContext;
import org.apache.spark.shuffle.sort.SortShuffleManager;
import org.apache.spark.storage.BlockId;
import org.apache.spark.storage.BlockManagerId;
import org.apache.spark.storage.ShuffleBlockId;
import scala.Tuple3;

/**
 * Blocks that a task must read, with what Spark needs to recompute them.
 *
 * @param blocks how many stock Spark would count: those that are not empty, or one for a batch
 * @param estimatedBytes what the tracker says of their size
 */
record BlockRequest(
    BlockManagerId owner, int mapIndex, BlockRange range, int blocks, long estimatedBytes) {
  /**
   * Asks the tracker, so that only the attempts that the driver registered are read.
   *
   * @return one list for each owner
   */
  static List<List<BlockRequest>> byOwner(
      WeftShuffleHandle<?, ?, ?> handle, ReadRequest request, TaskContext context) {
    boolean batched =
        SortShuffleManager.canUseBatchFetch(
            request.startPartition(), request.endPartition(), context);
    List<List<BlockRequest>> byOwner = new ArrayList<>();
    var owners =
        SparkEnv.get()
            .mapOutputTracker()
            .getMapSizesByExecutorId(
                handle.shuffleId(),
                request.startMapIndex(),
                request.endMapIndex(),
                request.startPartition(),
                request.endPartition());
    while (owners.hasNext()) {
      var owner = owners.next();
      List<BlockRequest> wanted = new ArrayList<>();
      for (var blocks = owner._2().iterator(); blocks.hasNext(); ) {
        Tuple3<BlockId, Object, Object> entry = blocks.next();
        ShuffleBlockId block = (ShuffleBlockId) entry._1();
        int last = wanted.size() - 1;
        if (handle.readsRanges()
            && last >= 0
            && wanted.get(last).range().mapId() == block.mapId()) {
          wanted.set(
              last, wanted.get(last).extendedTo(block.reduceId(), (Long) entry._2(), batched));
        } else {
          wanted.add(
              new BlockRequest(
                  owner._1(),
                  (Integer) entry._3(),
                  BlockRange.of(block.mapId(), block.reduceId()),
                  1,
                  (Long) entry._2()));
        }
      }
      byOwner.add(wanted);
    }
    return byOwner;
  }

  Rank rank() {
    return new Rank(owner.executorId());
  }

  private BlockRequest extendedTo(int partition, long bytes, boolean batched) {
    return new BlockRequest(
        owner,
        mapIndex,
        new BlockRange(range.mapId(), range.startPartition(), partition + 1, 0),
        batched ? 1 : blocks + 1,
        estimatedBytes + bytes);
  }
}
