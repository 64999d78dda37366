/** What Weft adds to an SQL session. */
@NullMarked
package io.weft.spark.sql;

import org.jspecify.annotations.NullMarked;
