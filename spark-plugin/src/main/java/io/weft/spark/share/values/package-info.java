/** The values that jobs have shared: their list, their names, and those that nobody will see. */
@NullMarked
package io.weft.spark.share.values;

import org.jspecify.annotations.NullMarked;
