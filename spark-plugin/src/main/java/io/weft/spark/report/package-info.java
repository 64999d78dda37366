/** Internal: what Weft did in an application, and where it stepped aside. */
package io.weft.spark.report;
