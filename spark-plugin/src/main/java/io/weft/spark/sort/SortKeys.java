package io.weft.spark.sort;

import java.util.Comparator;
import java.util.List;
import org.apache.spark.sql.catalyst.expressions.UnsafeRow;

/**
 * What rows are sorted by.
 *
 * @param leading the first keys, or all unless it has others
 * @param whole compares by all keys
 */
public record SortKeys(List<SortKey> leading, boolean hasOtherKeys, Comparator<UnsafeRow> whole) {}
