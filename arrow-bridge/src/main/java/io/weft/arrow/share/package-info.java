/** Internal: publishing batches, and opening views of them. */
package io.weft.arrow.share;
