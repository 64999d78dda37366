/** How objects that Spark creates find this process's parts. */
@NullMarked
package io.weft.spark.runtime;

import org.jspecify.annotations.NullMarked;
