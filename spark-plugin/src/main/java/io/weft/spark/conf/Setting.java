package io.weft.spark.conf;

import java.util.Optional;
import java.util.function.Function;
import org.apache.spark.SparkConf;
import org.apache.spark.sql.internal.SQLConf;
import org.jspecify.annotations.Nullable;

/**
 * One {@code spark.weft.*} key.
 *
 * @param defaultText the default as a user would write it; null if there is none
 * @param accepted completes the sentence "It must be ..."
 * @param parser throws {@link IllegalArgumentException} for a bad value
 * @param meaning for the manual, in Markdown
 * @param isPerQuery whether a session can change it; any other is fixed when the application starts
 */
public record Setting<T>(
    String key,
    @Nullable String defaultText,
    String accepted,
    Function<String, T> parser,
    String meaning,
    boolean isPerQuery) {

  Setting(String key, @Nullable String defaultText, String accepted, Function<String, T> parser) {
    this(key, defaultText, accepted, parser, "", /* isPerQuery= */ false);
  }

  Setting<T> meaning(String text) {
    return new Setting<>(key, defaultText, accepted, parser, text, isPerQuery);
  }

  Setting<T> perQuery() {
    return new Setting<>(key, defaultText, accepted, parser, meaning, /* isPerQuery= */ true);
  }

  /** The value, or else the default. */
  Optional<T> read(SparkConf conf) {
    return parse(conf.contains(key) ? conf.get(key) : defaultText);
  }

  /** For a setting that has a default and can change with each query. */
  public T read(SQLConf session) {
    return parse(session.getConfString(key, defaultText)).orElseThrow();
  }

  Optional<T> parse(@Nullable String text) {
    if (text == null) {
      return Optional.empty();
    }
    try {
      return Optional.of(parser.apply(text.strip()));
    } catch (IllegalArgumentException | ArithmeticException e) {
      throw new IllegalArgumentException(
          "%s is '%s'. It must be %s.".formatted(key, text, accepted), e);
    }
  }
}
