package io.weft.benchmarks;

import com.fasterxml.jackson.databind.JsonNode;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.regex.Pattern;
import org.apache.commons.lang3.StringUtils;

/** Tells which operators a stage ran, by the metrics that its tasks moved. */
final class QueryPlan {
  /**
   * An operator's part in one stage.
   *
   * @param groups whether it is an aggregate with keys
   * @param decimals how often its functions name a decimal column that Spark makes an object of
   * @param dataBytes those of an exchange's rows, before compression
   */
  record Operator(
      String name,
      boolean groups,
      int decimals,
      long rowsIn,
      long dataBytes,
      long sortMillis,
      long pythonBytes) {}

  private record Node(String name, String text, Map<String, Long> metrics, List<Node> children) {}

  /** These pass rows on, and would only lengthen a stage's name. */
  private static final Pattern MINOR =
      Pattern.compile(
          "WholeStageCodegen.*|Filter|Project|.*ColumnarToRow|RowToColumnar|ArrowBatches|AQEShuffleRead");

  private static final Pattern DECIMAL_COLUMN = Pattern.compile("(\\w+):decimal\\(");
  private static final Pattern COLUMN_AS_OBJECT =
      Pattern.compile("(?<!UnscaledValue\\()\\b(\\w+)#");

  /** By their metrics, with children before their parents. */
  private final Map<Map<String, Long>, Node> nodes = new LinkedHashMap<>();

  private final Set<String> decimalColumns = new HashSet<>();

  /** AQE gives a query several plans, which share the nodes that have begun to run. */
  void add(JsonNode plan) {
    nodeOf(plan);
  }

  /** {@code moved} is what a stage added to each metric, by its id. */
  List<Operator> operatorsOf(Map<Long, Long> moved) {
    List<Operator> operators = new ArrayList<>();
    for (Node node : nodes.values()) {
      boolean ran =
          node.metrics().containsKey("shuffle records written")
              ? valueOf(node, "shuffle records written", moved).isPresent()
              : node.metrics().values().stream().anyMatch(moved::containsKey);
      if (ran && !MINOR.matcher(node.name()).matches()) {
        boolean groups =
            node.name().endsWith("Aggregate") && !node.text().matches("\\w+\\(keys?=\\[].*");
        operators.add(
            new Operator(
                node.name(),
                groups,
                groups ? decimalsIn(StringUtils.substringAfter(node.text(), "functions=")) : 0,
                node.children().stream().mapToLong(child -> rowsOf(child, moved)).sum(),
                valueOf(node, "data size", moved).orElse(0L),
                valueOf(node, "sort time", moved).orElse(0L),
                valueOf(node, "data sent to Python workers", moved).orElse(0L)));
      }
    }
    return operators;
  }

  private Node nodeOf(JsonNode plan) {
    List<Node> children = new ArrayList<>();
    for (JsonNode child : plan.path("children")) {
      children.add(nodeOf(child));
    }
    Map<String, Long> metrics = new HashMap<>();
    for (JsonNode metric : plan.path("metrics")) {
      metrics.put(metric.path("name").asText().intern(), metric.path("accumulatorId").asLong());
    }
    DECIMAL_COLUMN
        .matcher(plan.at("/metadata/ReadSchema").asText())
        .results()
        .forEach(column -> decimalColumns.add(column.group(1)));
    String name = plan.path("nodeName").asText().strip().intern();
    Node node =
        new Node(
            name,
            name.endsWith("Aggregate") ? plan.path("simpleString").asText() : "",
            metrics,
            children);
    if (!metrics.isEmpty()) {
      nodes.put(metrics, node);
    }
    return node;
  }

  private int decimalsIn(String functions) {
    return (int)
        COLUMN_AS_OBJECT
            .matcher(functions)
            .results()
            .filter(column -> decimalColumns.contains(column.group(1)))
            .count();
  }

  /** A node that does not count its rows yields those of its children. */
  private static long rowsOf(Node node, Map<Long, Long> moved) {
    for (String count : List.of("number of output rows", "records read")) {
      if (node.metrics().containsKey(count)) {
        return valueOf(node, count, moved).orElse(0L);
      }
    }
    return node.children().stream().mapToLong(child -> rowsOf(child, moved)).sum();
  }

  private static Optional<Long> valueOf(Node node, String metric, Map<Long, Long> moved) {
    return Optional.ofNullable(node.metrics().get(metric)).map(moved::get);
  }
}
