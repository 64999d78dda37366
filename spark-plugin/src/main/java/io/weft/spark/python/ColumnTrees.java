package io.weft.spark.python;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import io.weft.arrow.format.BatchLayout;
import io.weft.arrow.format.ColumnLayout;
import io.weft.arrow.format.UnloadedBatch;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.nio.channels.Channels;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.apache.arrow.vector.TypeLayout;
import org.apache.arrow.vector.ipc.WriteChannel;
import org.apache.arrow.vector.ipc.message.ArrowFieldNode;
import org.apache.arrow.vector.ipc.message.MessageSerializer;
import org.apache.arrow.vector.types.pojo.ArrowType;
import org.apache.arrow.vector.types.pojo.Field;
import org.apache.arrow.vector.types.pojo.FieldType;
import org.apache.arrow.vector.types.pojo.Schema;

/**
 * Describes a batch's columns so that pyarrow can build them on their buffers. An array is its
 * {@code length}, its {@code nulls} (counted only on a device), the numbers of its {@code buffers},
 * its {@code children} and its {@code dictionary}.
 */
final class ColumnTrees {
  private final BatchLayout layout;
  private final Map<Long, Integer> dictionaryColumns = new HashMap<>();

  /** The numbers of the buffers that were mentioned, in the order in which the trees count them. */
  private final List<Integer> used = new ArrayList<>();

  ColumnTrees(BatchLayout layout) {
    this.layout = layout;
    layout
        .dictionaryColumns()
        .forEach(column -> dictionaryColumns.put(layout.encodingOf(column).getId(), column));
  }

  /** As pyarrow reads a schema. */
  static byte[] bytesOf(Schema schema) {
    ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    try {
      MessageSerializer.serialize(new WriteChannel(Channels.newChannel(bytes)), schema);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    return bytes.toByteArray();
  }

  /**
   * The reverse, for a batch that Python is to fill: a {@code schema}, its {@code rows} and {@code
   * columns}, and the {@code lengths} of the buffers. Without a schema, the {@code size} of a
   * Python value's bytes.
   */
  static BatchLayout layoutOf(JsonNode batch) throws IOException {
    if (!batch.has("schema")) {
      Field bytes = Field.notNullable("bytes", new ArrowType.Int(Byte.SIZE, /* isSigned= */ false));
      ColumnLayout noRows =
          new ColumnLayout(
              List.of(new ArrowFieldNode(0, 0)),
              List.of(0L, batch.path("size").asLong()),
              List.of());
      return new BatchLayout(0, new Schema(List.of(bytes)), List.of(), List.of(noRows));
    }
    byte[] message = batch.path("schema").binaryValue();
    // The metadata follows a marker and its length.
    Schema schema = BatchLayout.schemaIn(ByteBuffer.wrap(message).position(2 * Integer.BYTES));
    List<ColumnLayout> columns = new ArrayList<>();
    for (JsonNode tree : batch.path("columns")) {
      ColumnLayout column = new ColumnLayout(new ArrayList<>(), new ArrayList<>(), List.of());
      flatten(tree, batch.path("lengths"), column);
      columns.add(column);
    }
    return new BatchLayout(batch.path("rows").asInt(), schema, List.of(), columns);
  }

  private static void flatten(JsonNode tree, JsonNode lengths, ColumnLayout into) {
    into.nodes().add(new ArrowFieldNode(tree.path("length").asLong(), tree.path("nulls").asLong()));
    tree.path("buffers")
        .forEach(number -> into.bufferLengths().add(lengths.path(number.asInt()).asLong()));
    tree.path("children").forEach(child -> flatten(child, lengths, into));
  }

  /** Returns the numbers of the buffers that these columns need. */
  List<Integer> describe(List<Integer> columns, ObjectNode into) {
    List<Field> fields = columns.stream().map(layout::fieldOf).map(this::asInStreams).toList();
    byte[] schema = bytesOf(new Schema(fields, layout.schema().getCustomMetadata()));
    ArrayNode trees = into.put("schema", schema).put("rows", layout.rowCount()).putArray("columns");
    columns.forEach(column -> new Walk(column).describe(layout.fieldOf(column), trees.addObject()));
    return used;
  }

  /**
   * In Java's memory an encoded field has the type of its indexes, and elsewhere that of its
   * values.
   */
  private Field asInStreams(Field field) {
    Optional<Field> values = dictionaryOf(field).map(layout::fieldOf);
    Field typed = values.orElse(field);
    return new Field(
        field.getName(),
        new FieldType(
            field.isNullable(),
            typed.getType(),
            values.isPresent() ? field.getDictionary() : null,
            field.getMetadata()),
        typed.getChildren().stream().map(this::asInStreams).toList());
  }

  private Optional<Integer> dictionaryOf(Field field) {
    return Optional.ofNullable(field.getDictionary())
        .map(encoding -> dictionaryColumns.get(encoding.getId()));
  }

  /** One column's nodes and buffers, depth first. */
  private final class Walk {
    private final Iterator<ArrowFieldNode> nodes;
    private final Iterator<Long> variadicCounts;
    private final Iterator<Integer> buffers;

    Walk(int column) {
      this.nodes = layout.column(column).nodes().iterator();
      this.variadicCounts = layout.column(column).variadicCounts().iterator();
      this.buffers = layout.buffersOf(List.of(column)).iterator();
    }

    void describe(Field field, ObjectNode tree) {
      ArrowFieldNode node = nodes.next();
      ArrayNode own =
          tree.put("length", node.getLength())
              .put("nulls", node.getNullCount())
              .putArray("buffers");
      long count =
          TypeLayout.getTypeBufferCount(field.getType())
              + (UnloadedBatch.isView(field) ? variadicCounts.next() : 0);
      for (; count > 0; count--) {
        own.add(used.size());
        used.add(buffers.next());
      }
      ArrayNode children = tree.putArray("children");
      field.getChildren().forEach(child -> describe(child, children.addObject()));
      dictionaryOf(field)
          .ifPresent(
              column ->
                  new Walk(column).describe(layout.fieldOf(column), tree.putObject("dictionary")));
    }
  }
}
