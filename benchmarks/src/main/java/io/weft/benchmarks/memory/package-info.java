/** The Spark application that measures what a broadcast costs the executors in memory. */
package io.weft.benchmarks.memory;
