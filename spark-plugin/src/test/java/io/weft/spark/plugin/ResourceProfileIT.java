package io.weft.spark.plugin;

import static org.assertj.core.api.Assertions.assertThat;

import io.weft.spark.testing.Cluster;
import io.weft.spark.testing.Payloads;
import java.lang.reflect.Proxy;
import java.util.Map;
import org.apache.spark.api.plugin.PluginContext;
import org.apache.spark.resource.ExecutorResourceRequests;
import org.apache.spark.resource.ResourceProfile;
import org.apache.spark.resource.ResourceProfileBuilder;
import org.junit.jupiter.api.Test;

class ResourceProfileIT {
  @Test
  void anExecutorLearnsItsProfilesOwnMemory() {
    try (Cluster cluster =
        Cluster.weft(
            "spark.dynamicAllocation.enabled=true", "spark.dynamicAllocation.minExecutors=2")) {
      ResourceProfile profile =
          new ResourceProfileBuilder()
              .require(new ExecutorResourceRequests().memory("512m").memoryOverhead("1g").cores(1))
              .build();
      cluster.spark.sparkContext().resourceProfileManager().addResourceProfile(profile);
      PluginContext toDriver =
          (PluginContext)
              Proxy.newProxyInstance(
                  getClass().getClassLoader(),
                  new Class<?>[] {PluginContext.class},
                  (proxy, method, arguments) ->
                      WeftDriver.current().orElseThrow().answer((byte[]) arguments[0]));

      assertThat(
              DriverProtocol.connect(toDriver)
                  .ask(new DriverProtocol.ProfileSettings(profile.id())))
          .isEqualTo(
              Map.of("spark.executor.memory", "512m", "spark.executor.memoryOverhead", "1024m"));
      cluster
          .traffic(() -> Payloads.checksum(Payloads.shuffled(cluster, 1, 2, 2)))
          .assertInMemory("shm");
    }
  }
}
