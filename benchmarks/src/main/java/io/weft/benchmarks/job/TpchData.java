package io.weft.benchmarks.job;

import io.trino.tpch.TpchColumn;
import io.trino.tpch.TpchEntity;
import io.trino.tpch.TpchTable;
import java.io.IOException;
import java.math.BigDecimal;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.LocalDate;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.StructType;

/** Generates the TPC-H tables as Parquet. Arguments: the scale factor and the folder. */
public final class TpchData {
  /** Written last, so that an interrupted run is not taken for a data set. */
  public static final String COMPLETE_MARKER = "_COMPLETE";

  private static final Set<String> LARGE_TABLES = Set.of("lineitem", "orders");

  private TpchData() {}

  public static void main(String[] args) throws IOException {
    double scale = Double.parseDouble(args[0]);
    Path folder = Path.of(args[1]);
    try (SparkSession spark = SparkSession.builder().getOrCreate()) {
      for (TpchTable<?> table : TpchTable.getTables()) {
        String name = table.getTableName();
        Progress.show("generating " + name);
        int parts = (int) Math.ceil(scale * (LARGE_TABLES.contains(name) ? 4 : 1));
        JavaRDD<Row> rows =
            JavaSparkContext.fromSparkContext(spark.sparkContext())
                .parallelize(IntStream.rangeClosed(1, parts).boxed().toList(), parts)
                .flatMap(part -> generate(TpchTable.getTable(name), scale, part, parts).iterator());
        spark
            .createDataFrame(rows, schema(table))
            .write()
            .mode("overwrite")
            .parquet(folder.resolve(name).toString());
      }
    }
    Files.writeString(folder.resolve(COMPLETE_MARKER), "");
  }

  static Map<String, StructType> schemas() {
    return TpchTable.getTables().stream()
        .collect(Collectors.toMap(TpchTable::getTableName, TpchData::schema));
  }

  private static StructType schema(TpchTable<?> table) {
    StructType schema = new StructType();
    for (TpchColumn<?> column : table.getColumns()) {
      DataType type =
          switch (column.getType().getBase()) {
            case IDENTIFIER -> DataTypes.LongType;
            case INTEGER -> DataTypes.IntegerType;
            case DATE -> DataTypes.DateType;
            // As the specification says. Sums of decimals also do not depend on the rows' order.
            case DOUBLE -> DataTypes.createDecimalType(15, 2);
            case VARCHAR -> DataTypes.StringType;
          };
      schema = schema.add(column.getColumnName(), type);
    }
    return schema;
  }

  private static <E extends TpchEntity> Iterable<Row> generate(
      TpchTable<E> table, double scale, int part, int parts) {
    java.util.Iterator<E> entities = table.createGenerator(scale, part, parts).iterator();
    List<TpchColumn<E>> columns = table.getColumns();
    return () ->
        new java.util.Iterator<>() {
          @Override
          public boolean hasNext() {
            return entities.hasNext();
          }

          @Override
          public Row next() {
            E entity = entities.next();
            return RowFactory.create(
                columns.stream().map(column -> value(column, entity)).toArray());
          }
        };
  }

  private static <E extends TpchEntity> Object value(TpchColumn<E> column, E entity) {
    return switch (column.getType().getBase()) {
      case IDENTIFIER -> column.getIdentifier(entity);
      case INTEGER -> column.getInteger(entity);
      case DATE -> LocalDate.ofEpochDay(column.getDate(entity));
      case DOUBLE -> BigDecimal.valueOf(Math.round(column.getDouble(entity) * 100), 2);
      case VARCHAR -> column.getString(entity);
    };
  }
}
