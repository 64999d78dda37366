package io.weft.benchmarks;

import io.weft.benchmarks.LoggedStage.Count;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Comparator;
import java.util.EnumMap;
import java.util.EnumSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.ToDoubleFunction;
import org.apache.commons.lang3.math.NumberUtils;

/**
 * What Weft would gain on one application. The component names are the keys of {@code estimate
 * --json}.
 *
 * @param seconds those of its queries and jobs, without its start and its idle time
 * @param coreHours those of its tasks
 * @param obstacles what keeps Weft from the whole application, or makes its log a poor guide
 */
record Estimate(
    String log,
    String application,
    double seconds,
    double coreHours,
    Range speedUp,
    Range coreHoursSaved,
    List<String> obstacles,
    List<Query> queries) {
  /** Where the true figure should lie. */
  record Range(double least, double most) {
    /** It widens with the gain, until {@code most} is just under 1.6 times {@code least}. */
    static Range around(double speedUp) {
      double spread = Math.min(1.26, 1.14 + 0.6 * (speedUp - 1));
      return new Range(Math.max(0.91, speedUp / spread), speedUp * spread);
    }

    boolean isGain() {
      return Math.sqrt(least * most) >= 1.05;
    }
  }

  /**
   * A query, or a job outside of SQL.
   *
   * @param cores how many of its tasks ran at once while any did
   * @param limit where most of the time that is left would go
   */
  record Query(
      String name,
      String description,
      double seconds,
      double secondsSaved,
      double cores,
      Range speedUp,
      String limit,
      List<Stage> stages) {}

  /** What the model was given. */
  record Stage(double taskSeconds, Map<Work, Long> work) {}

  /** About the share of its time that the benchmarks' best query lost. */
  private static final double LARGEST_SHARE = 0.8;

  /** By operators' names. Those that usually cost most come first. */
  private static final List<Map.Entry<String, String>> STAY_SPARKS =
      List.of(
          Map.entry("BatchEvalPython.*", "plain Python UDFs, which could be pandas UDFs"),
          Map.entry(".*(Python|Pandas|InArrow).*", "the job's Python functions"),
          Map.entry("Execute .*|.*Write.*", "writing"),
          Map.entry("Window.*", "window functions"),
          Map.entry(".*Scan.*|Range", "scans and expressions"));

  static Estimate of(ApplicationLog log) {
    List<String> obstacles = new ArrayList<>();
    Set<Work> taken = taken(log, obstacles);
    if (!log.hasEnded || log.isCompacted) {
      obstacles.add("its log is unfinished or compacted, and shows only part of its work");
    }
    List<Query> queries = log.queries.stream().map(query -> estimate(query, taken)).toList();
    double seconds = sum(queries, Query::seconds);
    double hoursPerSecond = NumberUtils.toDouble(log.setting("spark.task.cpus", "1"), 1) / 3600;
    double taskSeconds = sum(log.queries, query -> query.get(Count.TASK_MILLIS) / 1e3);
    Range inTasks =
        speedUpOf(taskSeconds, sum(queries, query -> query.secondsSaved() * query.cores()));
    double hours = taskSeconds * hoursPerSecond;
    return new Estimate(
        log.location,
        log.name,
        seconds,
        hours,
        speedUpOf(seconds, sum(queries, Query::secondsSaved)),
        inTasks.isGain()
            ? new Range(
                Math.max(0, hours - hours / inTasks.least()), hours - hours / inTasks.most())
            : new Range(0, 0),
        obstacles,
        queries);
  }

  /** With the queries that gain most, and after them the longest. */
  Estimate withOnly(int count) {
    List<Query> first =
        queries.stream()
            .sorted(
                Comparator.<Query>comparingDouble(
                        query -> query.speedUp().isGain() ? -query.secondsSaved() : 0)
                    .thenComparingDouble(query -> -query.seconds()))
            .limit(count)
            .toList();
    return new Estimate(
        log, application, seconds, coreHours, speedUp, coreHoursSaved, obstacles, first);
  }

  /** What Weft would take over in the application, and why not the rest. */
  private static Set<Work> taken(ApplicationLog log, List<String> obstacles) {
    String manager = log.setting("spark.shuffle.manager", "sort");
    if (log.hasWeft()) {
      obstacles.add("it ran with Weft already");
    } else if (log.setting("spark.plugins", "").matches(".*(CometPlugin|GlutenPlugin|nvidia).*")) {
      obstacles.add("another plugin runs its SQL, and Weft would step aside");
    } else if (!manager.matches("(?i)(tungsten-)?sort|.*\\.(Sort|Weft)ShuffleManager")) {
      obstacles.add("Weft would step aside for its shuffle manager, " + manager);
      return EnumSet.of(Work.PYTHON_BYTES);
    } else {
      Set<Work> taken = EnumSet.allOf(Work.class);
      if (!log.sparkVersion.matches("(3\\.5|4\\.[0-3])\\..*")) {
        obstacles.add(
            "Weft has no jar for Spark " + log.sparkVersion + ", so it needs another Spark first");
      } else if (log.sparkVersion.matches("4\\.[23]\\..*")) {
        taken.remove(Work.PYTHON_BYTES);
      }
      return taken;
    }
    return EnumSet.noneOf(Work.class);
  }

  private static Query estimate(LoggedQuery query, Set<Work> taken) {
    double cores =
        Math.max(1e-3, (double) query.get(Count.TASK_MILLIS) / Math.max(1, query.busyMillis()));
    double saved = sum(query.stages, stage -> savedMillis(stage, taken)) / cores;
    return new Query(
        query.id,
        query.description,
        query.millis / 1e3,
        saved / 1e3,
        cores,
        speedUpOf((double) query.millis, saved),
        limitOf(query, taken, cores),
        query.stages.stream().map(stage -> describe(stage, taken)).toList());
  }

  private static Stage describe(LoggedStage stage, Set<Work> taken) {
    Map<Work, Long> work = new EnumMap<>(Work.class);
    taken.forEach(kind -> work.put(kind, kind.amountIn(stage)));
    return new Stage(stage.get(Count.TASK_MILLIS) / 1e3, work);
  }

  /** The savings level off: a stage that is dense with such work was quick at each unit. */
  private static double savedMillis(LoggedStage stage, Set<Work> taken) {
    double largest = LARGEST_SHARE * stage.get(Count.TASK_MILLIS);
    double added = sum(taken, kind -> kind.nanosSaved * kind.amountIn(stage) / 1e6);
    return largest == 0 ? 0 : largest * (1 - Math.exp(-added / largest));
  }

  private static String limitOf(LoggedQuery query, Set<Work> taken, double cores) {
    ToDoubleFunction<LoggedStage> left =
        stage -> (stage.get(Count.TASK_MILLIS) - savedMillis(stage, taken)) / cores;
    return query.stages.stream()
        .max(Comparator.comparingDouble(left))
        .filter(stage -> left.applyAsDouble(stage) > query.millis - query.busyMillis())
        .map(Estimate::staysSparks)
        .orElse("planning, and other work on the driver");
  }

  private static String staysSparks(LoggedStage stage) {
    if (!stage.isSql) {
      return "the job's own code, in " + stage.name();
    }
    for (Map.Entry<String, String> kind : STAY_SPARKS) {
      for (QueryPlan.Operator operator : stage.operators) {
        if (operator.name().matches(kind.getKey())) {
          return kind.getValue() + ", in " + stage.name();
        }
      }
    }
    return "the rest of " + stage.name();
  }

  private static Range speedUpOf(double time, double saved) {
    return Range.around(time <= 0 ? 1 : time / (time - saved));
  }

  private static <T> double sum(Collection<T> items, ToDoubleFunction<T> figure) {
    return items.stream().mapToDouble(figure).sum();
  }
}
