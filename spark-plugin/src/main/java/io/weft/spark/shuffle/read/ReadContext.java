package io.weft.spark.shuffle.read;

import io.weft.fabric.rank.Fabric;
import io.weft.spark.net.IoCipher;
import io.weft.spark.shuffle.format.FramePacker;

/**
 * What all of a process's shuffle readers go by.
 *
 * @param hasService whether every output has files, which the external shuffle service serves
 * @param shufflesUseHeaps whether any executor's output can be in its heap
 */
public record ReadContext(
    Fabric fabric,
    FetchLimits limits,
    FramePacker packer,
    IoCipher cipher,
    boolean hasService,
    boolean shufflesUseHeaps,
    ReadFallbacks fallbacks) {}
