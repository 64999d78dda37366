package io.weft.benchmarks.job;

import io.trino.tpcds.Results;
import io.trino.tpcds.Session;
import io.trino.tpcds.Table;
import io.trino.tpcds.column.Column;
import io.trino.tpcds.column.ColumnType;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.StreamSupport;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.StructField;
import org.apache.spark.sql.types.StructType;

/** Generates TPC-DS tables as Parquet. Arguments: the scale factor and the folder. */
public final class TpcdsData {
  private static final List<Table> TABLES =
      Table.getBaseTables().stream()
          .filter(table -> table != Table.INVENTORY && table != Table.DBGEN_VERSION)
          .toList();

  private TpcdsData() {}

  /** Leaves out the inventory, which is large, and which none of the timed queries reads. */
  public static void main(String[] args) throws IOException {
    Path folder = Path.of(args[1]);
    try (SparkSession spark = SparkSession.builder().getOrCreate()) {
      for (Table table : TABLES) {
        Progress.show("generating " + table.getName());
        write(spark, table.getName(), schema(table), Double.parseDouble(args[0]), folder);
      }
    }
    Files.writeString(folder.resolve(TpchData.COMPLETE_MARKER), "");
  }

  /** Writes one table into a folder of its name under {@code folder}. */
  public static void write(
      SparkSession spark, String name, StructType schema, double scale, Path folder) {
    int parts = 2 * (int) Math.ceil(scale);
    JavaRDD<Row> rows =
        JavaSparkContext.fromSparkContext(spark.sparkContext())
            .parallelize(IntStream.rangeClosed(1, parts).boxed().toList(), parts)
            .flatMap(part -> generate(name, scale, part, parts));
    StructType texts = new StructType();
    List<String> casts = new ArrayList<>();
    for (StructField field : schema.fields()) {
      texts = texts.add(field.name(), DataTypes.StringType);
      casts.add("cast(%1$s AS %2$s) AS %1$s".formatted(field.name(), field.dataType().sql()));
    }
    spark
        .createDataFrame(rows, texts)
        .selectExpr(casts.toArray(String[]::new))
        .write()
        .mode("overwrite")
        .parquet(folder.resolve(name).toString());
  }

  static Map<String, StructType> schemas() {
    return TABLES.stream().collect(Collectors.toMap(Table::getName, TpcdsData::schema));
  }

  private static StructType schema(Table table) {
    StructType schema = new StructType();
    for (Column column : table.getColumns()) {
      ColumnType given = column.getType();
      DataType type =
          switch (given.getBase()) {
            case IDENTIFIER, INTEGER -> DataTypes.IntegerType;
            case DATE -> DataTypes.DateType;
            case DECIMAL ->
                DataTypes.createDecimalType(
                    given.getPrecision().orElseThrow(), given.getScale().orElseThrow());
            case CHAR, VARCHAR, TIME -> DataTypes.StringType;
          };
      schema = schema.add(column.getName(), type);
    }
    return schema;
  }

  private static Iterator<Row> generate(String name, double scale, int part, int parts) {
    Table table = Table.getTable(name);
    Session session =
        Session.getDefaultSession()
            .withScale(scale)
            .withParallelism(parts)
            .withChunkNumber(part)
            .withTable(table);
    return StreamSupport.stream(Results.constructResults(table, session).spliterator(), false)
        .map(rows -> RowFactory.create(rows.get(0).toArray()))
        .iterator();
  }
}
