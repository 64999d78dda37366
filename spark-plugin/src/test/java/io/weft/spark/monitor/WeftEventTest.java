package io.weft.spark.monitor;

import static org.assertj.core.api.Assertions.assertThat;

import io.weft.spark.report.Report;
import org.apache.spark.util.JsonProtocol;
import org.junit.jupiter.api.Test;

class WeftEventTest {
  @Test
  void aLineFromBeforeDiskBytesStillOpens() {
    WeftEvent event =
        (WeftEvent)
            JsonProtocol.sparkEventFromJson(
                """
                {"Event": "io.weft.spark.monitor.WeftEvent", "report": {
                 "shuffle": {"heapBytes": 1, "spilledBytes": 2, "stockBytes": 3, "arrowBytes": 4, "readInPlaceBytes": 5},
                 "broadcast": {"heapBytes": 0, "stockBytes": 0, "spilledBytes": 0, "joinsProbedInPlace": 0, "fetchedBytes": {}},
                 "readBytes": {"shm": 1}, "heap": {"peakBytes": 0, "devicePeakBytes": 0}, "fallbacks": []}}""");
    assertThat(event.report().shuffle()).isEqualTo(new Report.Shuffle(1, 0, 2, 3, 4, 5));
  }
}
