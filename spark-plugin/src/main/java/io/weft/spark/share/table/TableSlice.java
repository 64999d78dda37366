package io.weft.spark.share.table;

import io.weft.arrow.format.Columns;
import io.weft.spark.shim.ArrowSchemas;
import java.io.Serializable;
import java.util.Arrays;
import java.util.List;
import java.util.Set;
import org.apache.arrow.vector.types.pojo.Schema;
import org.apache.spark.sql.types.StructField;
import org.apache.spark.sql.types.StructType;

/**
 * Some columns of a run of a table's partitions.
 *
 * @param schema of these columns
 * @param columns their positions in the table
 */
public record TableSlice(
    TableId table,
    StructType schema,
    String timeZone,
    List<Integer> columns,
    int firstPartition,
    int partitionCount)
    implements Serializable {

  public TableSlice select(List<String> names) {
    return project(Columns.positions(names, List.of(schema.fieldNames())));
  }

  public TableSlice partition(int index) {
    if (index < 0 || index >= partitionCount) {
      throw new IndexOutOfBoundsException(this + " has no partition " + index);
    }
    return new TableSlice(table, schema, timeZone, columns, firstPartition + index, 1);
  }

  /** Spark asks a relation for its columns by name. */
  TableSlice withDistinctNames() {
    List<String> names = List.of(schema.fieldNames());
    if (Set.copyOf(names).size() == names.size()) {
      return this;
    }
    StructField[] fields = schema.fields().clone();
    Arrays.setAll(
        fields,
        i ->
            new StructField(
                names.get(i) + "#" + i,
                fields[i].dataType(),
                fields[i].nullable(),
                fields[i].metadata()));
    return new TableSlice(
        table, new StructType(fields), timeZone, columns, firstPartition, partitionCount);
  }

  private TableSlice project(List<Integer> positions) {
    return new TableSlice(
        table,
        new StructType(positions.stream().map(i -> schema.fields()[i]).toArray(StructField[]::new)),
        timeZone,
        positions.stream().map(columns::get).toList(),
        firstPartition,
        partitionCount);
  }

  public Schema arrowSchema() {
    return arrowSchema(schema, timeZone);
  }

  static Schema arrowSchema(StructType schema, String timeZone) {
    return ArrowSchemas.of(schema, timeZone, /* uniqueNames= */ false, /* largeTypes= */ false);
  }

  @Override
  public String toString() {
    return "shared table %d %s, %d partitions from %d"
        .formatted(table.rddId(), List.of(schema.fieldNames()), partitionCount, firstPartition);
  }
}
