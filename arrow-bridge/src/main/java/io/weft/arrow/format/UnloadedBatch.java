package io.weft.arrow.format;

import io.weft.arrow.memory.ExactBuffers;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.zip.CRC32C;
import org.apache.arrow.memory.ArrowBuf;
import org.apache.arrow.vector.FieldVector;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.arrow.vector.VectorUnloader;
import org.apache.arrow.vector.dictionary.Dictionary;
import org.apache.arrow.vector.dictionary.DictionaryProvider;
import org.apache.arrow.vector.dictionary.DictionaryProvider.MapDictionaryProvider;
import org.apache.arrow.vector.ipc.message.ArrowRecordBatch;
import org.apache.arrow.vector.types.pojo.ArrowType;
import org.apache.arrow.vector.types.pojo.DictionaryEncoding;
import org.apache.arrow.vector.types.pojo.Field;
import org.apache.arrow.vector.types.pojo.Schema;
import org.jspecify.annotations.Nullable;

/** A root's layout and buffers. It retains the buffers until it is closed, and changes nothing. */
public final class UnloadedBatch implements AutoCloseable {
  private final List<ArrowRecordBatch> parts = new ArrayList<>();
  private final List<ColumnLayout> columns = new ArrayList<>();
  private final List<ArrowBuf> buffers = new ArrayList<>();
  private final int ownBufferCount;
  private final BatchLayout layout;
  private final boolean countNulls;

  /** Without {@code dictionaries}, a root that has encoded columns must carry its own. */
  public UnloadedBatch(VectorSchemaRoot root, @Nullable DictionaryProvider dictionaries) {
    // Counting nulls would read every validity bit, and Arrow's loader does not need the count.
    this(root, dictionaries, /* countNulls= */ false);
  }

  public UnloadedBatch(
      VectorSchemaRoot root, @Nullable DictionaryProvider dictionaries, boolean countNulls) {
    this.countNulls = countNulls;
    try {
      List<Field> fields = new ArrayList<>();
      for (int i = 0; i < root.getFieldVectors().size(); i++) {
        FieldVector vector = root.getVector(i);
        requireRowCount(vector, root.getRowCount());
        requireShallow(vector, vector.getName(), 1);
        fields.add(describe(root.getSchema().getFields().get(i), vector));
        unload(fields.get(i), vector);
      }
      ownBufferCount = buffers.size();
      Map<Long, Field> dictionaryFields = new LinkedHashMap<>();
      DictionaryProvider provider = dictionaries != null ? dictionaries : dictionariesOf(root);
      fields.forEach(field -> unloadDictionaries(field, provider, dictionaryFields));
      Schema schema = new Schema(fields, root.getSchema().getCustomMetadata());
      layout =
          new BatchLayout(
              root.getRowCount(), schema, List.copyOf(dictionaryFields.values()), columns);
    } catch (RuntimeException | Error e) {
      close();
      throw e;
    }
  }

  /** Those that the root carries, if any. */
  public static DictionaryProvider dictionariesOf(VectorSchemaRoot root) {
    return root instanceof DictionaryProvider carried ? carried : new MapDictionaryProvider();
  }

  /** Whether this is the one zero that stands for the offsets of a vector with no values. */
  public static boolean isFirstOffset(ArrowBuf buffer) {
    return FirstOffsets.isOne(buffer);
  }

  /** The CRC-32C of all its buffers. */
  public int checksum() {
    CRC32C crc = new CRC32C();
    for (ArrowBuf buffer : buffers) {
      ExactBuffers.inPieces(
          buffer, buffer.readerIndex(), buffer.readableBytes(), (done, piece) -> crc.update(piece));
    }
    return (int) crc.getValue();
  }

  public BatchLayout layout() {
    return layout;
  }

  /** Each holds its data as its readable bytes. */
  public List<ArrowBuf> buffers() {
    return buffers;
  }

  /** The first of the {@link #buffers}: those of the root's own vectors, not of dictionaries. */
  public List<ArrowBuf> ownBuffers() {
    return buffers.subList(0, ownBufferCount);
  }

  public long sizeInBytes() {
    return buffers.stream().mapToLong(ArrowBuf::readableBytes).sum();
  }

  @Override
  public void close() {
    parts.forEach(ArrowRecordBatch::close);
  }

  private void unload(Field field, FieldVector vector) {
    VectorSchemaRoot column =
        new VectorSchemaRoot(List.of(field), List.of(vector), vector.getValueCount());

    ArrowRecordBatch part =
        new VectorUnloader(column, countNulls, /* alignBuffers= */ true).getRecordBatch();
    parts.add(part);
    List<ArrowBuf> own = new ArrayList<>(part.getBuffers());
    FirstOffsets.supply(vector, own);
    buffers.addAll(own);
    columns.add(
        new ColumnLayout(
            part.getNodes(),
            own.stream().map(ArrowBuf::readableBytes).toList(),
            hasViews(field) ? part.getVariadicBufferCounts() : List.of()));
  }

  private void unloadDictionaries(
      Field field, DictionaryProvider provider, Map<Long, Field> found) {
    DictionaryEncoding encoding = field.getDictionary();
    if (encoding != null && !found.containsKey(encoding.getId())) {
      Dictionary dictionary = provider.lookup(encoding.getId());
      if (dictionary == null) {
        throw new IllegalArgumentException(
            "column '%s' uses dictionary %d, which did not come with it. Pass its provider to Weft.share, or send Weft.withDictionaries(root, provider)."
                .formatted(field.getName(), encoding.getId()));
      }
      Field values = dictionary.getVector().getField();
      found.put(encoding.getId(), BatchLayout.wrapDictionary(values, encoding));
      unload(values, dictionary.getVector());
      unloadDictionaries(values, provider, found);
    }
    field.getChildren().forEach(child -> unloadDictionaries(child, provider, found));
  }

  private static void requireShallow(FieldVector vector, String column, int level) {
    if (level > BatchLayout.MOST_LEVELS) {
      throw new IllegalArgumentException(
          "column '%s' is nested more than %d levels deep"
              .formatted(column, BatchLayout.MOST_LEVELS));
    }
    vector.getChildrenFromFields().forEach(child -> requireShallow(child, column, level + 1));
  }

  private static void requireRowCount(FieldVector vector, int rowCount) {
    if (vector.getValueCount() != rowCount) {
      throw new IllegalArgumentException(
          ("column '%s' has %d values, but its batch has %d rows. Either setRowCount was not called"
                  + " after filling it, or the batch is closed.")
              .formatted(vector.getName(), vector.getValueCount(), rowCount));
    }
  }

  /**
   * Neither source is right alone: writers add children that the root's schema lacks, and a sparse
   * union's vector misreports the type ids that it was created with.
   */
  private static Field describe(Field declared, FieldVector vector) {
    Field actual = vector.getField();
    List<FieldVector> children = vector.getChildrenFromFields();
    boolean sameType =
        declared.getType() instanceof ArrowType.Union
            ? actual.getType() instanceof ArrowType.Union
            : declared.getType().equals(actual.getType());
    if (!sameType || declared.getChildren().size() != children.size()) {
      return actual;
    }
    List<Field> childFields = new ArrayList<>();
    for (int i = 0; i < children.size(); i++) {
      childFields.add(describe(declared.getChildren().get(i), children.get(i)));
    }
    return new Field(declared.getName(), declared.getFieldType(), childFields);
  }

  /** By name, since Spark 3.5's Arrow has neither these types nor a getter for their counts. */
  public static boolean isView(Field field) {
    String type = field.getType().getTypeID().name();
    return type.equals("Utf8View") || type.equals("BinaryView");
  }

  private static boolean hasViews(Field field) {
    return isView(field) || field.getChildren().stream().anyMatch(UnloadedBatch::hasViews);
  }
}
