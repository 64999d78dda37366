/**
 * Symmetric memory for the tasks of a barrier stage; start at {@link io.weft.fabric.Team}.
 *
 * <p>Only this package is public API; its sub-packages are internal and change without notice. Its
 * interfaces are for jobs to call, not to implement, and its enums may gain constants: later
 * releases add to both.
 */
package io.weft.fabric;
