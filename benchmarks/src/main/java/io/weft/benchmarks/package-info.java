/** Internal: {@code bin/weft demo} and {@code bin/weft bench}. */
package io.weft.benchmarks;
