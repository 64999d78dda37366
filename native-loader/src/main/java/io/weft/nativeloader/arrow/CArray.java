package io.weft.nativeloader.arrow;

import java.util.List;

/**
 * What an {@code ArrowArray} says.
 *
 * @param buffers their addresses; zero for one that is absent
 */
public record CArray(
    long length, long nullCount, long offset, List<Long> buffers, List<CArray> children) {}
