package io.weft.spark.shuffle.write;

import io.weft.spark.columns.BatchFormat;
import io.weft.spark.columns.BatchView;
import io.weft.spark.columns.DamagedOutputException;
import io.weft.spark.shuffle.format.Frame;
import io.weft.spark.shuffle.format.RowFormat;
import java.io.IOException;
import java.io.OutputStream;
import org.apache.spark.sql.catalyst.expressions.UnsafeProjection;
import org.apache.spark.sql.catalyst.expressions.UnsafeRow;
import org.apache.spark.sql.types.StructType;

/** Writes what stock Spark would have compressed in place of a frame. */
interface StockBytes {
  StockBytes SAME = (frame, out) -> out.write(frame.bytes(), 0, frame.length());

  void write(Frame frame, OutputStream out) throws IOException;

  /** For frames of batches, which compress quite unlike their rows. */
  static StockBytes ofBatches(StructType schema) {
    BatchView view = new BatchView(schema);
    UnsafeProjection toRow = UnsafeProjection.create(schema);
    byte[] header = new byte[RowFormat.HEADER];
    return (frame, out) -> {
      try {
        for (int position = 0, length; position < frame.length(); position += length) {
          int left = frame.length() - position;
          length =
              left < BatchFormat.HEADER
                  ? 0
                  : BatchFormat.length(frame.base(), frame.address() + position);
          if (length < BatchFormat.HEADER || length > left) {
            throw new DamagedOutputException("a batch does not end in its frame");
          }
          view.pointTo(frame.base(), frame.address() + position, length);
          for (int i = 0; i < view.batch().numRows(); i++) {
            UnsafeRow row = toRow.apply(view.batch().getRow(i));
            RowFormat.putLength(header, 0, row.getSizeInBytes());
            out.write(header);
            out.write(row.getBytes());
          }
        }
      } catch (DamagedOutputException pieceOfALongRow) {
        SAME.write(frame, out);
      }
    };
  }
}
