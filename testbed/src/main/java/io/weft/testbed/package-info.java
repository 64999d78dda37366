/** Clusters of several hosts on one Linux machine. They need root. */
package io.weft.testbed;
