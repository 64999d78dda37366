package io.weft.spark.python;

import com.fasterxml.jackson.databind.JsonNode;
import io.weft.arrow.memory.Scope;
import io.weft.arrow.share.BatchId;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.Callable;

/** What Python's requests need beside the fabric. Only its implementations know Spark. */
interface Application {
  /** Searched for the GPU's library. */
  List<Path> libraryPath();

  /** Runs on behalf of the task that the request names in {@code forTask}, if any. */
  JsonNode forTask(JsonNode request, Callable<JsonNode> work) throws Exception;

  /** That of the request's {@code task}. */
  Scope scopeOf(JsonNode request);

  /** The Spark Connect session that the request is made for, or else an empty string. */
  String connectSessionOf(JsonNode request);

  /** Lists what the request has shared. */
  void list(BatchId id, JsonNode request);
}
