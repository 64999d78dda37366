package io.weft.benchmarks.job;

import java.util.Map;
import java.util.TreeMap;
import java.util.stream.IntStream;

/** Queries from pure scans to pure shuffles, which Weft was not tuned to. */
final class Everyday {
  private static final Map<String, String> OVER_TPCH =
      Map.of(
          "scan", "SELECT l_orderkey, l_partkey, l_quantity, l_shipdate, l_comment FROM lineitem",
          "scan-filter", "SELECT l_orderkey FROM lineitem WHERE l_comment LIKE '%fox%even%'",
          "scan-hash", "SELECT sha2(o_comment, 256), upper(o_clerk) FROM orders",
          "shuffle-keys",
              "SELECT /*+ REPARTITION(100, l_suppkey) */ l_orderkey, l_suppkey FROM lineitem",
          "shuffle-text", "SELECT /*+ REPARTITION(400, o_custkey) */ * FROM orders",
          "distinct-pairs", "SELECT DISTINCT o_custkey, o_orderdate FROM orders",
          "join-customers", "SELECT * FROM orders JOIN customer ON o_custkey = c_custkey");

  private static final Map<String, String> OVER_TPCDS =
      Map.of(
          "scan", "SELECT * FROM catalog_sales",
          "scan-compute", "SELECT md5(concat(ss_ticket_number, '/', ss_item_sk)) FROM store_sales",
          "shuffle-keys",
              "SELECT /*+ REPARTITION(50, ss_item_sk) */ ss_item_sk, ss_customer_sk, ss_quantity FROM store_sales",
          "shuffle-rows", "SELECT /*+ REPARTITION(200, ws_order_number) */ * FROM web_sales",
          "group-tickets",
              "SELECT ss_ticket_number, ss_store_sk, sum(ss_net_paid) FROM store_sales GROUP BY 1, 2",
          "join-returns",
              "SELECT * FROM catalog_sales LEFT JOIN catalog_returns ON cs_order_number = cr_order_number AND cs_item_sk = cr_item_sk");

  private static final Map<String, String> MIXED =
      Map.of(
          "scan", "SELECT * FROM store_sales WHERE ss_quantity > 20",
          "scan-compute",
              "SELECT regexp_replace(concat(cs_order_number, '-', cs_net_paid), '[0-4]+', 'x') FROM catalog_sales",
          "shuffle-keys",
              "SELECT /*+ REPARTITION(120, cs_bill_customer_sk) */ cs_bill_customer_sk, cs_item_sk FROM catalog_sales",
          "shuffle-rows", "SELECT /*+ REPARTITION(64, cd_demo_sk) */ * FROM customer_demographics",
          "group-items",
              "SELECT cs_item_sk, cs_warehouse_sk, max(cs_quantity), count(*) FROM catalog_sales GROUP BY 1, 2",
          "join-channels",
              "SELECT ss_net_paid, ws_net_paid FROM store_sales JOIN web_sales ON ss_item_sk = ws_item_sk AND ss_sold_date_sk = ws_sold_date_sk");

  private static final Map<String, String> HELD_OUT =
      Map.of(
          "scan", "SELECT * FROM web_sales WHERE ws_quantity < 80",
          "scan-compute", "SELECT sha1(concat(ss_item_sk, ':', ss_net_paid)) FROM store_sales",
          "shuffle-keys",
              "SELECT /*+ REPARTITION(80, ss_customer_sk) */ ss_customer_sk, ss_ticket_number FROM store_sales",
          "shuffle-rows", "SELECT /*+ REPARTITION(150, sr_item_sk) */ * FROM store_returns",
          "group-visits",
              "SELECT ss_customer_sk, ss_sold_date_sk, count(*), max(ss_quantity) FROM store_sales GROUP BY 1, 2",
          "join-channels",
              "SELECT cs_quantity, ws_quantity FROM catalog_sales JOIN web_sales ON cs_bill_customer_sk = ws_bill_customer_sk AND cs_item_sk = ws_item_sk");

  private Everyday() {}

  static Map<String, String> overTpch() {
    return summed(OVER_TPCH);
  }

  /**
   * With every seventh query of TPC-DS, unless it has two parts, is among the joins, or reads a
   * table or a column that is not generated.
   */
  static Map<String, String> overTpcds() {
    return withTpcds(OVER_TPCDS, 2, 9, 16, 44, 51, 58, 65, 79, 86);
  }

  /** With every fourth query, likewise. */
  static Map<String, String> mixed() {
    return withTpcds(MIXED, 4, 8, 12, 20, 28, 32, 36, 48, 52, 56, 60, 64, 68, 76, 84, 88, 92, 96);
  }

  /** The estimate is checked on these, and never fitted. With every fourth query from the first. */
  static Map<String, String> heldOut() {
    return withTpcds(HELD_OUT, 1, 5, 13, 17, 33, 41, 45, 53, 57, 61, 69, 73, 77, 81, 89, 97);
  }

  private static Map<String, String> withTpcds(Map<String, String> own, int... numbers) {
    Map<String, String> queries = summed(own);
    queries.putAll(Queries.of("tpcds", IntStream.of(numbers)));
    return queries;
  }

  /** The sum keeps Spark from pruning columns, and is the answer. */
  private static Map<String, String> summed(Map<String, String> queries) {
    Map<String, String> summed = new TreeMap<>(queries);
    summed.replaceAll((name, query) -> "SELECT count(*), sum(hash(*)) FROM (" + query + ")");
    return summed;
  }
}
