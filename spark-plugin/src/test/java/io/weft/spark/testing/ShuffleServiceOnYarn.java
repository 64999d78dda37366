package io.weft.spark.testing;

import java.nio.ByteBuffer;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.yarn.server.api.ApplicationInitializationContext;
import org.apache.hadoop.yarn.server.api.ApplicationTerminationContext;
import org.apache.hadoop.yarn.server.api.AuxiliaryService;
import org.apache.spark.SecurityManager;
import org.apache.spark.SparkConf;
import org.apache.spark.deploy.ExternalShuffleService;
import scala.Option;

/** Runs Spark's shuffle service in a node manager. PySpark lacks Spark's own adapter for that. */
public final class ShuffleServiceOnYarn extends AuxiliaryService {
  public static final String PORT = "spark.shuffle.service.port";

  public ShuffleServiceOnYarn() {
    super("spark_shuffle");
  }

  @Override
  protected void serviceInit(Configuration site) {
    SparkConf conf =
        new SparkConf().set(PORT, site.get(PORT)).set("spark.shuffle.service.db.enabled", "false");
    new ExternalShuffleService(
            conf,
            new SecurityManager(
                conf,
                Option.empty(),
                org.apache.spark.SecurityManager$.MODULE$.$lessinit$greater$default$3()))
        .start();
  }

  @Override
  public void initializeApplication(ApplicationInitializationContext context) {}

  @Override
  public void stopApplication(ApplicationTerminationContext context) {}

  @Override
  public ByteBuffer getMetaData() {
    return ByteBuffer.allocate(0);
  }
}
