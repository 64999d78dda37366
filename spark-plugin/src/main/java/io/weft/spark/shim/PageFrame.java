package io.weft.spark.shim;

import java.util.List;
import org.apache.spark.ui.SparkUITab;
import org.apache.spark.ui.UIUtils$;
import scala.Function0;
import scala.xml.Unparsed;

/** Spark's header and tabs. */
final class PageFrame {
  private static final ScalaMethod FRAME = new ScalaMethod(UIUtils$.class, "headerSparkPage");

  private PageFrame() {}

  static Object around(String html, Object request, SparkUITab tab) {
    Function0<Object> content = () -> new Unparsed(html).toList();
    return FRAME.call(UIUtils$.MODULE$, List.of(request, tab.name(), content, tab));
  }
}
