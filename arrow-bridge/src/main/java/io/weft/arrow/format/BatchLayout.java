package io.weft.arrow.format;

import io.weft.fabric.rank.Wire;
import java.io.DataInputStream;
import java.io.DataOutput;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;
import org.apache.arrow.flatbuf.Message;
import org.apache.arrow.memory.ArrowBuf;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.vector.FieldVector;
import org.apache.arrow.vector.VectorLoader;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.arrow.vector.dictionary.Dictionary;
import org.apache.arrow.vector.dictionary.DictionaryProvider.MapDictionaryProvider;
import org.apache.arrow.vector.ipc.message.ArrowFieldNode;
import org.apache.arrow.vector.ipc.message.ArrowRecordBatch;
import org.apache.arrow.vector.ipc.message.MessageSerializer;
import org.apache.arrow.vector.types.pojo.ArrowType;
import org.apache.arrow.vector.types.pojo.DictionaryEncoding;
import org.apache.arrow.vector.types.pojo.Field;
import org.apache.arrow.vector.types.pojo.FieldType;
import org.apache.arrow.vector.types.pojo.Schema;

/**
 * All of a batch but its buffers' bytes. Columns are described one by one, so that any of them can
 * be loaded alone. Dictionaries are further columns, after the batch's own.
 *
 * <pre>
 * | rows: 4 | schema | dictionaries' schema | count: 4 | columns ... | seal: 4 |
 * </pre>
 *
 * Schemas are Arrow IPC messages. The buffers are numbered through all columns in turn.
 */
public final class BatchLayout {
  /** Schemas are walked recursively, so their depth is limited. A flat column is one level. */
  public static final int MOST_LEVELS = 100;

  private final int rowCount;
  private final Schema schema;
  private final List<Field> dictionaryFields;
  private final List<ColumnLayout> columns;
  private final int[] firstBuffers;

  /** Each dictionary's field is wrapped in one that holds only its encoding. */
  public BatchLayout(
      int rowCount, Schema schema, List<Field> dictionaryFields, List<ColumnLayout> columns) {
    this.rowCount = rowCount;
    this.schema = schema;
    this.dictionaryFields = dictionaryFields;
    this.columns = columns;
    this.firstBuffers = new int[columns.size() + 1];
    for (int i = 0; i < columns.size(); i++) {
      firstBuffers[i + 1] = firstBuffers[i] + columns.get(i).bufferLengths().size();
    }
  }

  public static BatchLayout fromBytes(byte[] bytes) {
    return Wire.decodeSealed(
        bytes,
        in ->
            new BatchLayout(
                in.readInt(),
                readSchema(in),
                readSchema(in).getFields(),
                Wire.readList(in, ColumnLayout::readFrom)));
  }

  public byte[] toBytes() {
    return Wire.encodeSealed(
        out -> {
          out.writeInt(rowCount);
          writeSchema(schema, out);
          writeSchema(new Schema(dictionaryFields), out);
          out.writeInt(columns.size());
          for (ColumnLayout column : columns) {
            column.writeTo(out);
          }
        });
  }

  public int rowCount() {
    return rowCount;
  }

  public Schema schema() {
    return schema;
  }

  public List<ArrowFieldNode> nodes() {
    return columns.stream().flatMap(column -> column.nodes().stream()).toList();
  }

  public List<Long> bufferLengths() {
    return columns.stream().flatMap(column -> column.bufferLengths().stream()).toList();
  }

  /** The positions of the columns that are dictionaries. */
  public List<Integer> dictionaryColumns() {
    return IntStream.range(schema.getFields().size(), columns.size()).boxed().toList();
  }

  public DictionaryEncoding encodingOf(int dictionaryColumn) {
    return wrapperOf(dictionaryColumn).getDictionary();
  }

  /** {@code chosen}, followed by the dictionaries that they use. */
  public List<Integer> withDictionaries(List<Integer> chosen) {
    if (dictionaryFields.isEmpty()) {
      return chosen;
    }
    List<Integer> all = new ArrayList<>(chosen);
    for (int i = 0; i < all.size(); i++) {
      addDictionariesOf(fieldOf(all.get(i)), all);
    }
    return all;
  }

  private void addDictionariesOf(Field field, List<Integer> all) {
    DictionaryEncoding encoding = field.getDictionary();
    for (int column : dictionaryColumns()) {
      if (encoding != null
          && encodingOf(column).getId() == encoding.getId()
          && !all.contains(column)) {
        all.add(column);
      }
    }
    field.getChildren().forEach(child -> addDictionariesOf(child, all));
  }

  /** The numbers of the buffers that these columns need, in the order that {@link #load} takes. */
  public List<Integer> buffersOf(List<Integer> chosen) {
    return chosen.stream()
        .flatMap(column -> IntStream.range(firstBuffers[column], firstBuffers[column + 1]).boxed())
        .toList();
  }

  /**
   * The vectors retain the buffers. The caller closes the view, and its own references.
   * Dictionaries must be chosen last. Decimals of fewer than 128 bits get that many.
   */
  public View load(List<Integer> chosen, List<ArrowBuf> buffers, BufferAllocator allocator) {
    List<Field> fields =
        chosen.stream()
            .map(this::fieldOf)
            .map(field -> NarrowDecimals.areIn(field) ? NarrowDecimals.widen(field) : field)
            .toList();
    List<FieldVector> vectors = new ArrayList<>();
    List<ArrowBuf> widened = new ArrayList<>();
    try {
      int next = 0;
      for (int i = 0; i < chosen.size(); i++) {
        ColumnLayout column = columns.get(chosen.get(i));
        FieldVector vector = fields.get(i).createVector(allocator);
        vectors.add(vector);
        int end = next + column.bufferLengths().size();
        List<ArrowBuf> own = new ArrayList<>(buffers.subList(next, end));
        if (NarrowDecimals.areIn(fieldOf(chosen.get(i)))) {
          NarrowDecimals.widen(fieldOf(chosen.get(i)), column, own, allocator, widened);
        }
        try (ArrowRecordBatch batch = column.toRecordBatch(own)) {
          new VectorLoader(new VectorSchemaRoot(List.of(fields.get(i)), List.of(vector), 0))
              .load(batch);
        }
        next = end;
      }
      int own = (int) chosen.stream().filter(column -> column < schema.getFields().size()).count();
      MapDictionaryProvider dictionaries = new MapDictionaryProvider();
      for (int i = own; i < chosen.size(); i++) {
        dictionaries.put(new Dictionary(vectors.get(i), encodingOf(chosen.get(i))));
      }
      return new View(
          new Schema(fields.subList(0, own), schema.getCustomMetadata()),
          vectors.subList(0, own),
          rowCount,
          dictionaries,
          buffers);
    } catch (RuntimeException | Error e) {
      vectors.forEach(FieldVector::close);
      throw e;
    } finally {
      widened.forEach(ArrowBuf::close);
    }
  }

  static Field wrapDictionary(Field values, DictionaryEncoding encoding) {
    return new Field(
        "", new FieldType(false, ArrowType.Struct.INSTANCE, encoding), List.of(values));
  }

  public ColumnLayout column(int column) {
    return columns.get(column);
  }

  public Field fieldOf(int column) {
    return column < schema.getFields().size()
        ? schema.getFields().get(column)
        : wrapperOf(column).getChildren().get(0);
  }

  private Field wrapperOf(int dictionaryColumn) {
    return dictionaryFields.get(dictionaryColumn - schema.getFields().size());
  }

  private static void writeSchema(Schema schema, DataOutput out) throws IOException {
    ByteBuffer message = MessageSerializer.serializeMetadata(schema);
    byte[] bytes = new byte[message.remaining()];
    message.get(bytes);
    Wire.writeBytes(bytes, out);
  }

  /** Of an IPC message's metadata, which this may change. */
  public static Schema schemaIn(ByteBuffer metadata) {
    return NarrowDecimals.readSchema(Message.getRootAsMessage(metadata));
  }

  private static Schema readSchema(DataInputStream in) throws IOException {
    return schemaIn(ByteBuffer.wrap(Wire.readBytes(in)));
  }
}
