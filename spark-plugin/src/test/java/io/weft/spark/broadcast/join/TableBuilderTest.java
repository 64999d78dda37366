package io.weft.spark.broadcast.join;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.weft.spark.shim.Iterators;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.Set;
import java.util.stream.Stream;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.constraints.IntRange;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.BoundReference;
import org.apache.spark.sql.catalyst.expressions.Expression;
import org.apache.spark.sql.catalyst.expressions.GenericInternalRow;
import org.apache.spark.sql.catalyst.expressions.UnsafeProjection;
import org.apache.spark.sql.catalyst.expressions.UnsafeRow;
import org.apache.spark.sql.execution.joins.HashedRelation;
import org.apache.spark.sql.execution.joins.HashedRelationBroadcastMode;
import org.apache.spark.sql.execution.joins.LongHashedRelation;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.unsafe.types.UTF8String;
import org.junit.jupiter.api.Test;

class TableBuilderTest {
  private static final UnsafeProjection ROWS =
      UnsafeProjection.create(StructType.fromDDL("k long, s string, v long"));

  @Property(tries = 60, seed = "3")
  void aTableAnswersAsSparksRelationDoes(
      @ForAll long seed,
      @ForAll @IntRange(min = 1, max = 3000) int count,
      @ForAll @IntRange(max = 63) int keyBits,
      @ForAll boolean byText)
      throws ReflectiveOperationException {
    Random random = new Random(seed);
    List<InternalRow> rows = Stream.generate(() -> row(random, keyBits)).limit(count).toList();
    Expression key =
        new BoundReference(
            byText ? 1 : 0, byText ? DataTypes.StringType : DataTypes.LongType, true);
    HashedRelation stock =
        new HashedRelationBroadcastMode(Iterators.list(List.of(key)), false)
            .transform(rows.toArray(InternalRow[]::new));
    TableBuilder builder = TableBuilder.of(stock);
    long[] words = random.longs(builder.shape().length() / Long.BYTES).toArray();
    builder.fill(TableMemory.of(words));
    HashedRelation table =
        TableShape.fromBytes(builder.shape().toBytes()).relation(user -> TableMemory.of(words));

    assertThat(table.keyIsUnique()).isEqualTo(stock.keyIsUnique());
    assertThat(table instanceof LongHashedRelation).isEqualTo(stock instanceof LongHashedRelation);
    assertThat(copies(table.keys())).doesNotHaveDuplicates();
    assertThat(Set.copyOf(copies(table.keys()))).isEqualTo(Set.copyOf(copies(stock.keys())));
    UnsafeProjection keys = UnsafeProjection.create(key);
    for (int probe = 0; probe < 200; probe++) {
      UnsafeRow wanted =
          keys.apply(probe % 2 == 0 ? rows.get(random.nextInt(count)) : row(random, keyBits));
      assertThat(copies(table.get(wanted))).isEqualTo(copies(stock.get(wanted)));
      assertThat(table.getValue(wanted)).isEqualTo(stock.getValue(wanted));
    }
  }

  @Test
  void aRelationOfAnotherLayoutIsRefused() throws ReflectiveOperationException {
    Random random = new Random(1);
    InternalRow[] rows =
        Stream.generate(() -> row(random, 60)).limit(100).toArray(InternalRow[]::new);
    Expression key = new BoundReference(0, DataTypes.LongType, true);
    HashedRelation stock =
        new HashedRelationBroadcastMode(Iterators.list(List.of(key)), false).transform(rows);
    // As if Spark's hash had changed: the keys are there, but not where Weft looks.
    long[] index =
        PrivateFields.read(PrivateFields.read(stock, "map", Object.class), "array", long[].class);
    long[] before = index.clone();
    Arrays.setAll(index, word -> before[(word + before.length / 2) % before.length]);
    assertThatThrownBy(() -> TableBuilder.of(stock)).hasMessageContaining("another layout");
  }

  private static InternalRow row(Random random, int keyBits) {
    long key = random.nextLong() >> (63 - keyBits);
    UTF8String text = UTF8String.fromString(Long.toString(key).repeat((int) (key & 3)));
    boolean isNull = random.nextInt(40) == 0;
    return ROWS.apply(
            new GenericInternalRow(
                new Object[] {isNull ? null : key, isNull ? null : text, random.nextLong()}))
        .copy();
  }

  private static List<InternalRow> copies(scala.collection.Iterator<InternalRow> rows) {
    if (rows == null) {
      return null;
    }
    List<InternalRow> copies = new ArrayList<>();
    rows.foreach(row -> copies.add(row.copy()));
    return copies;
  }
}
