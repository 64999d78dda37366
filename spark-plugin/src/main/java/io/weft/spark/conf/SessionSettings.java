package io.weft.spark.conf;

import io.weft.spark.shim.SparkShim;
import java.util.Optional;
import java.util.stream.Stream;
import org.apache.spark.internal.config.ConfigBuilder;
import org.apache.spark.internal.config.TypedConfigBuilder;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.internal.SQLConf;
import scala.Option;

/** Weft's settings as SQL sessions see them: a change either takes effect or is refused. */
public final class SessionSettings {
  /** Until then no session exists, and a job of RDDs need not load any of SQL. */
  private static volatile boolean declared;

  private SessionSettings() {}

  /** Must come before a session is first used. Spark keeps one list for the whole process. */
  public static synchronized void declare() {
    Settings.ALL.forEach(SessionSettings::declare);
    declared = true;
  }

  private static void declare(Setting<?> setting) {

    if (org.apache.spark.sql.internal.SQLConf$.MODULE$.containsConfigKey(setting.key())) {
      return;
    }
    ConfigBuilder key =
        setting.isPerQuery()
            ? SQLConf.buildConf(setting.key())
            : SQLConf.buildStaticConf(setting.key());
    TypedConfigBuilder<String> entry =
        key.doc(setting.meaning())
            .stringConf()
            .transform(
                text -> {
                  setting.parse(text);
                  return text;
                });
    if (setting.defaultText() == null) {
      entry.createOptional();
    } else {
      entry.createWithDefaultString(setting.defaultText());
    }
  }

  /** The value in the calling thread's session, or else the one that the application began with. */
  public static <T> T current(WeftConf application, Setting<T> setting) {
    return declared
        ? Sessions.current().map(setting::read).orElseGet(() -> application.get(setting))
        : application.get(setting);
  }

  private static final class Sessions {
    static Optional<SQLConf> current() {
      return Stream.of(SparkSession.getActiveSession(), SparkSession.getDefaultSession())
          .filter(Option::isDefined)
          .flatMap(session -> SparkShim.settingsOf(session.get()).stream())
          .findFirst();
    }
  }
}
