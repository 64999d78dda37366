package io.weft.spark.monitor;

import io.weft.fabric.memory.Sizes;
import java.util.List;
import java.util.function.Function;
import org.apache.commons.text.StringEscapeUtils;

/** Builds a page. Every text is escaped, and there is no way to add markup. */
final class Html {
  /** A table's cell, which Spark's script sorts by {@code key}. */
  record Cell(String text, String key) {
    static Cell of(Object text) {
      return new Cell(text.toString(), text.toString());
    }

    static Cell bytes(long count) {
      return new Cell(count == 0 ? "" : Sizes.format(count), Long.toString(count));
    }
  }

  /** A table's column. */
  record Column<T>(String heading, Function<T, Cell> cell) {}

  private final StringBuilder out = new StringBuilder();

  void list(String id, List<String> items) {
    out.append("<ul class=\"list-unstyled\" id=\"").append(escape(id)).append("\">");
    items.forEach(item -> element("li", item));
    out.append("</ul>");
  }

  <T> void table(String id, String title, List<T> rows, List<Column<T>> columns) {
    element("h4", title + " (" + rows.size() + ")");
    if (rows.isEmpty()) {
      return;
    }
    out.append("<table class=\"table table-bordered table-sm table-striped sortable\" id=\"")
        .append(escape(id))
        .append("\"><thead><tr>");
    columns.forEach(column -> element("th", column.heading()));
    out.append("</tr></thead><tbody>");
    for (T row : rows) {
      out.append("<tr>");
      for (Column<T> column : columns) {
        Cell cell = column.cell().apply(row);
        out.append("<td sorttable_customkey=\"").append(escape(cell.key())).append("\">");
        out.append(escape(cell.text())).append("</td>");
      }
      out.append("</tr>");
    }
    out.append("</tbody></table>");
  }

  @Override
  public String toString() {
    return out.toString();
  }

  private void element(String tag, String text) {
    out.append('<').append(tag).append('>').append(escape(text));
    out.append("</").append(tag).append('>');
  }

  private static String escape(String text) {
    return StringEscapeUtils.escapeHtml4(text);
  }
}
