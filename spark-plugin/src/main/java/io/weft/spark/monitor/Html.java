package io.weft.spark.monitor;

import io.weft.fabric.memory.Sizes;
import java.util.List;
import java.util.Locale;
import java.util.function.Function;
import org.apache.commons.text.StringEscapeUtils;

/** Builds a page. Every text is escaped, and there is no way to add markup. */
final class Html {
  /** A table's cell, which Spark's script sorts by {@code key}. */
  record Cell(String text, String key) {
    static Cell of(Object text) {
      return new Cell(text.toString(), text.toString());
    }

    static Cell millis(long millis) {
      return new Cell(
          millis < 1000 ? millis + " ms" : String.format(Locale.ROOT, "%.1f s", millis / 1e3),
          Long.toString(millis));
    }

    static Cell percent(long part, long whole) {
      long percent = Math.round(100.0 * part / Math.max(1, whole));
      return new Cell(percent + "%", Long.toString(percent));
    }

    static Cell bytes(long count) {
      return new Cell(count == 0 ? "" : Sizes.format(count), Long.toString(count));
    }
  }

  /** A table's column. */
  record Column<T>(String heading, Function<T, Cell> cell) {}

  /** A row of a chart: one length for each series, laid end to end. */
  record Bar(String label, List<Long> lengths, String note) {}

  private static final List<String> COLOURS = List.of("#0072b2", "#e69f00", "#cccccc");
  private static final int BAR_PIXELS = 600;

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

  /** Of up to three series. */
  void chart(String id, String title, List<String> series, List<Bar> bars) {
    long longest =
        bars.stream()
            .mapToLong(bar -> bar.lengths().stream().mapToLong(Long::longValue).sum())
            .max()
            .orElse(0);
    if (longest == 0) {
      return;
    }
    element("h4", title);
    out.append("<p>");
    for (int i = 0; i < series.size(); i++) {
      block(i, 12);
      out.append(' ').append(escape(series.get(i))).append("&emsp;");
    }
    out.append("</p><table style=\"margin-bottom:1rem\" id=\"").append(escape(id)).append("\">");
    for (Bar bar : bars) {
      out.append("<tr><td style=\"padding-right:1em\">")
          .append(escape(bar.label()))
          .append("</td><td>");
      for (int i = 0; i < series.size(); i++) {
        block(i, Math.round((double) BAR_PIXELS * bar.lengths().get(i) / longest));
      }
      out.append(' ').append(escape(bar.note())).append("</td></tr>");
    }
    out.append("</table>");
  }

  @Override
  public String toString() {
    return out.toString();
  }

  private void block(int series, long pixels) {
    out.append(
        "<span style=\"display:inline-block;height:12px;width:"
            + pixels
            + "px;background:"
            + COLOURS.get(series)
            + "\"></span>");
  }

  private void element(String tag, String text) {
    out.append('<').append(tag).append('>').append(escape(text));
    out.append("</").append(tag).append('>');
  }

  private static String escape(String text) {
    return StringEscapeUtils.escapeHtml4(text);
  }
}
