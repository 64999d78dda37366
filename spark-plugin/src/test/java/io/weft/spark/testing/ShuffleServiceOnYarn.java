package io.weft.spark.testing;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.List;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.yarn.server.api.ApplicationInitializationContext;
import org.apache.hadoop.yarn.server.api.ApplicationTerminationContext;
import org.apache.hadoop.yarn.server.api.AuxiliaryService;
import org.apache.spark.network.TransportContext;
import org.apache.spark.network.shuffle.ExternalBlockHandler;
import org.apache.spark.network.shuffle.RemoteBlockPushResolver;
import org.apache.spark.network.util.MapConfigProvider;
import org.apache.spark.network.util.TransportConf;

/**
 * Runs Spark's shuffle service in a node manager, with its merger of pushed blocks. Neither PySpark
 * nor Maven Central has Spark's own adapter for that.
 */
public final class ShuffleServiceOnYarn extends AuxiliaryService {
  public static final String PORT = "spark.shuffle.service.port";

  public ShuffleServiceOnYarn() {
    super("spark_shuffle");
  }

  @Override
  protected void serviceInit(Configuration site) throws IOException {
    TransportConf conf = new TransportConf("shuffle", MapConfigProvider.EMPTY);
    new TransportContext(
            conf,
            new ExternalBlockHandler(conf, null, new RemoteBlockPushResolver(conf, null)),
            true)
        .createServer("127.0.0.1", site.getInt(PORT, 0), List.of());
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
