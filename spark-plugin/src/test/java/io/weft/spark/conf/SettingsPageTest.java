package io.weft.spark.conf;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.stream.Collectors;
import org.junit.jupiter.api.Test;

class SettingsPageTest {
  private static final Path PAGE = Path.of("../docs/settings.md");
  private static final String HEAD = "| Setting | Default | Takes | Meaning |\n|---|---|---|---|\n";

  @Test
  void theTableIsThatOfTheCode() throws IOException {
    assertThat(Settings.ALL).noneMatch(setting -> setting.meaning().isEmpty());
    String page = Files.readString(PAGE);
    int start = page.indexOf(HEAD) + HEAD.length();
    String generated =
        page.substring(0, start)
            + Settings.ALL.stream().map(SettingsPageTest::row).collect(Collectors.joining("\n"))
            + page.substring(page.indexOf("\n\n", start));
    if (Boolean.getBoolean("weft.docs.update")) {
      Files.writeString(PAGE, generated);
    }

    assertThat(PAGE).as("-Dweft.docs.update=true rewrites the table").hasContent(generated);
  }

  private static String row(Setting<?> setting) {
    String byDefault = setting.defaultText();
    return "| `%s` | %s | %s | %s |"
        .formatted(
            setting.key(),
            byDefault == null || byDefault.isEmpty() ? "unset" : "`" + byDefault + "`",
            setting.accepted(),
            setting.meaning() + (setting.isPerQuery() ? ". A session can change it" : ""));
  }
}
