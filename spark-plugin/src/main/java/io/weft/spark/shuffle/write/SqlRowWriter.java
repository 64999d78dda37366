package io.weft.spark.shuffle.write;

import io.weft.spark.columns.Scatter;
import io.weft.spark.shim.RowChecksums;
import io.weft.spark.shuffle.format.ColumnsSerializer;
import io.weft.spark.shuffle.format.Frame;
import io.weft.spark.shuffle.format.RowFormat;
import io.weft.spark.shuffle.format.RowProducer;
import io.weft.spark.shuffle.format.RowSink;
import org.apache.spark.Partitioner;
import org.apache.spark.ShuffleDependency;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.UnsafeProjection;
import org.apache.spark.sql.catalyst.expressions.UnsafeRow;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.sql.vectorized.ColumnarBatch;
import org.jspecify.annotations.Nullable;
import scala.Product2;

/** Encodes an SQL shuffle's rows, and keeps the figures that Spark plans by. */
abstract class SqlRowWriter implements RowSink {
  final PartitionBuffers buffers;
  final RowChecksums checksums;
  long count;

  SqlRowWriter(PartitionBuffers buffers, RowChecksums checksums) {
    this.buffers = buffers;
    this.checksums = checksums;
  }

  /** Returns how many rows there were. */
  static <K, V> long write(
      scala.collection.Iterator<Product2<K, V>> records,
      ShuffleDependency<K, V, ?> dependency,
      PartitionBuffers buffers,
      RowChecksums checksums) {
    Partitioner partitioner = dependency.partitioner();
    SqlRowWriter writer =
        dependency.serializer() instanceof ColumnsSerializer columns
            ? new Batches(columns.schema(), partitioner.numPartitions(), buffers, checksums)
            : new Rows(buffers, checksums);
    while (records.hasNext()) {
      Product2<K, V> record = records.next();
      if (record._2() instanceof RowProducer producer) {
        producer.pushTo(writer);
      } else {
        writer.add(partitioner.getPartition(record._1()), (InternalRow) record._2());
      }
    }
    RowFormat.addDataSize(dependency.serializer(), writer.finish());
    return writer.count;
  }

  /** Passes on what it still holds, and returns the size of all rows as {@link UnsafeRow}s. */
  abstract long finish();

  /** Copies each row as it is. */
  static final class Rows extends SqlRowWriter {
    private long rowBytes;

    Rows(PartitionBuffers buffers, RowChecksums checksums) {
      super(buffers, checksums);
    }

    @Override
    public void add(int partition, InternalRow row) {
      UnsafeRow unsafe = (UnsafeRow) row;
      checksums.updateRow(partition, unsafe);
      buffers.appendRow(partition, unsafe);
      rowBytes += unsafe.getSizeInBytes();
      count++;
    }

    @Override
    public void add(int[] partitions, ColumnarBatch batch) {
      throw new IllegalStateException("a shuffle of rows was given a batch");
    }

    @Override
    long finish() {
      return rowBytes;
    }
  }

  /** Makes Arrow batches. */
  static final class Batches extends SqlRowWriter {
    private final Scatter scatter;

    /** Spark's checksums are defined on a row's bytes. */
    private final @Nullable UnsafeProjection toChecksummed;

    Batches(StructType schema, int partitions, PartitionBuffers buffers, RowChecksums checksums) {
      super(buffers, checksums);
      this.scatter = new Scatter(schema, partitions, Frame.MAX_LENGTH, buffers::appendWhole);
      this.toChecksummed = checksums.isWanted() ? UnsafeProjection.create(schema) : null;
    }

    @Override
    public void add(int partition, InternalRow row) {
      if (toChecksummed != null) {
        checksums.updateRow(
            partition, row instanceof UnsafeRow unsafe ? unsafe : toChecksummed.apply(row));
      }
      scatter.add(partition, row);
      count++;
    }

    @Override
    public void add(int[] partitions, ColumnarBatch batch) {
      for (int row = 0; toChecksummed != null && row < batch.numRows(); row++) {
        checksums.updateRow(partitions[row], toChecksummed.apply(batch.getRow(row)));
      }
      scatter.add(partitions, batch);
      count += batch.numRows();
    }

    @Override
    long finish() {
      scatter.flush();
      return scatter.unsafeBytes();
    }
  }
}
