/** One copy of an object for each memory domain, and objects that make way when a heap is full. */
@NullMarked
package io.weft.fabric.share;

import org.jspecify.annotations.NullMarked;
