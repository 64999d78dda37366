package io.weft.spark.plugin;

import io.weft.spark.conf.SessionSettings;
import io.weft.spark.conf.Setting;
import io.weft.spark.conf.Settings;
import io.weft.spark.conf.SqlAccelerator;
import io.weft.spark.conf.WeftConf;
import io.weft.spark.report.Fallback;
import java.util.List;
import java.util.function.Consumer;

/** Whether Weft carries the shuffles, or the broadcasts, at this moment. */
final class Switch {
  private final WeftConf conf;
  private final Setting<Boolean> setting;
  private final List<Fallback> obstacles;
  private final Consumer<Fallback> fallbacks;

  /** To another plugin, which is the user's choice and so no obstacle. */
  private final boolean yields;

  /**
   * Tells of the obstacles now if the application starts with the switch on, or else once it is.
   *
   * @throws IllegalStateException if strict mode forbids them
   */
  Switch(
      WeftConf conf,
      Setting<Boolean> setting,
      List<Fallback> obstacles,
      Consumer<Fallback> fallbacks) {
    this.conf = conf;
    this.setting = setting;
    this.yields = SqlAccelerator.of(conf.spark()).isPresent();
    this.obstacles = yields ? List.of() : List.copyOf(obstacles);
    this.fallbacks = fallbacks;
    if (startsOn(conf, setting)) {
      tellObstacles();
    }
  }

  static boolean startsOn(WeftConf conf, Setting<Boolean> setting) {
    return conf.get(Settings.ENABLED) && conf.get(setting);
  }

  boolean canBeOn() {
    return !yields && obstacles.isEmpty();
  }

  /** For the calling thread's session. */
  boolean isOn() {
    if (!SessionSettings.current(conf, Settings.ENABLED)
        || !SessionSettings.current(conf, setting)) {
      return false;
    }
    tellObstacles();
    return canBeOn();
  }

  private void tellObstacles() {
    if (!obstacles.isEmpty() && conf.get(Settings.STRICT)) {
      throw Fallback.forbidden(obstacles);
    }
    obstacles.forEach(fallbacks);
  }
}
