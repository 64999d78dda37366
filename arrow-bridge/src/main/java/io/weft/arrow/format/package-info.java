/** Internal: a batch as a description and a list of buffers, and those as a stream of bytes. */
package io.weft.arrow.format;
