package io.weft.spark.monitor;

import com.fasterxml.jackson.annotation.JsonInclude;
import io.weft.spark.report.Details;
import io.weft.spark.report.Report;
import org.apache.spark.scheduler.SparkListenerEvent;
import org.jspecify.annotations.Nullable;

/**
 * A line of the event log. Its class name and its keys are stored, so neither may change. A history
 * server that lacks the class passes over it.
 *
 * @param details only in the application's last one
 */
@JsonInclude(JsonInclude.Include.NON_NULL)
public record WeftEvent(Report report, @Nullable Details details) implements SparkListenerEvent {}
