package io.weft.benchmarks.api;

import com.fasterxml.jackson.databind.ObjectMapper;
import io.weft.spark.Weft;
import java.io.File;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import org.apache.spark.SparkConf;
import org.apache.spark.api.java.JavaSparkContext;

/** Arguments: the scale, and the file for the results. */
public final class ApiRunner {
  private ApiRunner() {}

  public static void main(String[] args) throws IOException {
    SparkConf conf =
        new SparkConf()
            .setAppName("weft api")
            .set("spark.cores.max", "2")
            .set("spark.scheduler.minRegisteredResourcesRatio", "1");
    try (JavaSparkContext spark = new JavaSparkContext(conf)) {
      // As JSON, since Spark's Kryo cannot write a record.
      String ofTeam =
          Weft.runTeam(
                  spark, 2, team -> new ObjectMapper().writeValueAsString(TeamTrials.compare(team)))
              .get(0);
      List<Comparison> results =
          new ObjectMapper()
              .readValue(
                  ofTeam,
                  new com.fasterxml.jackson.core.type.TypeReference<ArrayList<Comparison>>() {});
      results.add(ShareTrials.compare(spark, (long) (Double.parseDouble(args[0]) * (256 << 20))));
      new ObjectMapper().writeValue(new File(args[1]), results);
    }
  }
}
