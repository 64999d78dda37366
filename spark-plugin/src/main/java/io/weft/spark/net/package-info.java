/** Internal: Weft's endpoint on Spark's network library, and the transport that uses it. */
package io.weft.spark.net;
