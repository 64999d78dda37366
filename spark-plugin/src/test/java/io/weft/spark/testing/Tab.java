package io.weft.spark.testing;

import static org.assertj.core.api.Assertions.assertThat;

import io.weft.nativeloader.testing.Requirements;
import io.weft.testbed.Command;
import java.io.File;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.stream.Collectors;
import org.jsoup.Jsoup;
import org.jsoup.nodes.Document;
import org.jsoup.nodes.Element;

/** Weft's tab, as it was at one moment. */
public record Tab(Document page) {
  public static Tab asServed(String url) throws IOException {
    return new Tab(Jsoup.parse(Web.get(url)));
  }

  /** Each row's cells, joined by bars. */
  public List<String> rows(String table) {
    return page.select("#weft-" + table + " tbody tr").stream()
        .map(row -> row.children().stream().map(Element::text).collect(Collectors.joining("|")))
        .toList();
  }

  /** The page once its scripts have run. Leaves a picture of it in {@code target}. */
  public static Tab inChromium(String url, Path folder) throws Exception {
    Requirements.require(
        new Command("sh", "-c", "command -v chromium").run().status() == 0, "chromium on the PATH");
    List<String> command =
        new ArrayList<>(
            List.of(
                "chromium",
                "--headless",
                "--disable-gpu",
                "--disable-quic",
                "--no-first-run",
                "--disable-background-networking",
                "--disable-component-update",
                "--disable-sync",
                "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
                "--user-data-dir=" + folder.resolve("profile"),
                "--window-size=1280,1100",
                "--screenshot=" + Path.of("target/weft-tab.png").toAbsolutePath(),
                "--dump-dom",
                url));
    if (System.getProperty("user.name").equals("root")) {
      command.add("--no-sandbox");
    }
    File page = folder.resolve("page.html").toFile();
    Process browser =
        new ProcessBuilder(command)
            .redirectOutput(page)
            .redirectError(new File("target/chromium.log"))
            .start();
    try {
      assertThat(browser.waitFor(2, TimeUnit.MINUTES)).isTrue();
    } finally {
      browser.destroyForcibly();
    }
    return new Tab(Jsoup.parse(page));
  }
}
