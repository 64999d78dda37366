package io.weft.spark.shim;

import java.util.function.Supplier;
import javax.servlet.http.HttpServletRequest;
import org.apache.spark.ui.SparkUITab;
import org.apache.spark.ui.WebUIPage;
import scala.collection.Seq;
import scala.xml.Node;

/** A tab's only page, for Spark 3.5's servlet API. */
public final class HtmlPage extends WebUIPage {
  private final SparkUITab tab;
  private final Supplier<String> content;

  public HtmlPage(SparkUITab tab, Supplier<String> content) {
    super("");
    this.tab = tab;
    this.content = content;
  }

  @Override
  @SuppressWarnings("unchecked")
  public Seq<Node> render(HttpServletRequest request) {
    return (Seq<Node>) PageFrame.around(content.get(), request, tab);
  }
}
