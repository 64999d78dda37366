package io.weft.spark.share.batches;

import com.esotericsoftware.kryo.Kryo;
import com.esotericsoftware.kryo.KryoException;
import com.esotericsoftware.kryo.Serializer;
import com.esotericsoftware.kryo.io.Input;
import com.esotericsoftware.kryo.io.Output;
import io.weft.arrow.format.BatchStreams;
import io.weft.arrow.format.Columns;
import io.weft.arrow.memory.Scope;
import java.io.IOException;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.spark.sql.util.ArrowUtils;

/** A batch for Kryo, as its Arrow buffers. */
public final class KryoBatchSerializer extends Serializer<VectorSchemaRoot> {
  @Override
  public void write(Kryo kryo, Output output, VectorSchemaRoot root) {
    try {
      BatchStreams.write(root, output);
    } catch (IOException e) {
      throw new KryoException(e);
    }
  }

  /** No task owns the result: it may be a broadcast's value, which serves many. */
  @Override
  public VectorSchemaRoot read(Kryo kryo, Input input, Class<VectorSchemaRoot> type) {
    try {
      return BatchStreams.read(input, Columns.ALL, ArrowUtils.rootAllocator(), Scope.PROCESS);
    } catch (IOException e) {
      throw new KryoException(e);
    }
  }
}
