/** The Spark application that times the API. */
package io.weft.benchmarks.api;
