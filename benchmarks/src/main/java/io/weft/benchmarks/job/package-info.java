/** Internal: the Spark applications that are measured. They know nothing of Weft. */
package io.weft.benchmarks.job;
