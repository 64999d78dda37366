/** What lies behind the API for jobs: shared batches, tables, values and teams. */
@NullMarked
package io.weft.spark.share;

import org.jspecify.annotations.NullMarked;
