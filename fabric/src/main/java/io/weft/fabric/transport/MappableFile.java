package io.weft.fabric.transport;

/**
 * How a process of the same user that is no rank, such as a Python worker, maps a region.
 *
 * @param header in hex. A file that starts with other bytes has taken this one's place
 * @param dataOffset where the region starts in the file
 */
public record MappableFile(String path, String header, long dataOffset) {}
