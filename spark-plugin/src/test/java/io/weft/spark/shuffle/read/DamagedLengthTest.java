package io.weft.spark.shuffle.read;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.catchThrowable;

import com.sun.management.ThreadMXBean;
import io.weft.spark.columns.DamagedOutputException;
import io.weft.spark.shuffle.format.Frame;
import java.lang.management.ManagementFactory;
import java.nio.ByteOrder;
import org.apache.spark.TaskContext;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.StructType;
import org.assertj.core.api.ThrowableAssert.ThrowingCallable;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class DamagedLengthTest {
  private static final ThreadMXBean THREADS = (ThreadMXBean) ManagementFactory.getThreadMXBean();

  @ParameterizedTest
  @ValueSource(ints = {Integer.MIN_VALUE, -1, 1 << 20, 1 << 30, Integer.MAX_VALUE})
  void isRefusedWithoutAllocatingIt(int length) {
    TaskContext task = org.apache.spark.TaskContext$.MODULE$.empty();
    StructType schema = new StructType().add("n", DataTypes.LongType);
    assertRefused(
        new RowIterator(frameStarting(length, ByteOrder.BIG_ENDIAN), 1, task, null)::next);
    assertRefused(
        new BatchIterator(frameStarting(length, ByteOrder.LITTLE_ENDIAN), schema, task, null)
            ::next);
  }

  private static void assertRefused(ThrowingCallable read) {
    long before = THREADS.getCurrentThreadAllocatedBytes();
    Throwable failure = catchThrowable(read);
    assertThat(THREADS.getCurrentThreadAllocatedBytes() - before).isLessThan(4 << 20);
    assertThat(failure).isInstanceOf(DamagedOutputException.class);
  }

  private static FrameSource frameStarting(int length, ByteOrder order) {
    return new FrameSource() {
      private boolean read;

      @Override
      public boolean next(Frame into) {
        if (read) {
          return false;
        }
        into.reset(1000).order(order).putInt(length);
        read = true;
        return true;
      }

      @Override
      public boolean beganRange() {
        return false;
      }
    };
  }
}
