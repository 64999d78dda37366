package io.weft.spark.shuffle.read;

import io.weft.fabric.rank.Fabric;
import io.weft.fabric.rank.Peer;
import io.weft.spark.conf.OutputFiles;
import io.weft.spark.shuffle.format.FramePacker;
import java.util.function.Predicate;

/** What all of a process's shuffle readers go by. */
public record ReadContext(
    Fabric fabric,
    FetchLimits limits,
    FramePacker packer,
    OutputFiles policy,
    boolean shufflesUseHeap,
    Predicate<Peer> mayOpenFilesOf,
    ReadFallbacks fallbacks) {}
