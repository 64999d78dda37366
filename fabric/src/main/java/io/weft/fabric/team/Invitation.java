package io.weft.fabric.team;

import java.time.Duration;

/**
 * What a task needs to join its team.
 *
 * @param timeout for each wait on another member
 * @param checkCancelled throws if the task should stop; called during long waits
 */
public record Invitation(
    int rank, int size, Rendezvous rendezvous, Duration timeout, Runnable checkCancelled) {}
