package io.weft.spark.net;

import io.weft.fabric.transport.Transport;
import io.weft.fabric.transport.TransportProvider;
import org.apache.spark.SparkConf;
import scala.Option;

/** Lets {@code weft doctor} try the {@code spark} transport with no application, on loopback. */
public final class LoopbackProvider implements TransportProvider {
  private static final String LOOPBACK = "127.0.0.1";

  @Override
  public String name() {
    return SparkTransport.NAME;
  }

  @Override
  public Transport start() {
    SparkConf conf = new SparkConf();
    org.apache.spark.SecurityManager security =
        new org.apache.spark.SecurityManager(
            conf, Option.empty(), org.apache.spark.SecurityManager.$lessinit$greater$default$3());
    return new SparkTransport(
        new Endpoint(conf, security, new Endpoint.Address(LOOPBACK, LOOPBACK, 0), 1),
        /* carriesData= */ true);
  }
}
