package io.weft.fabric.transport.shm;

import java.nio.file.Path;
import java.util.OptionalInt;
import java.util.UUID;

/** Where the files behind regions live, and how a peer finds them. */
interface RegionFiles {
  /** Equal in two processes if they may be able to open each other's files. */
  String scope();

  /** Creates an empty file whose name contains {@code token}. */
  OwnedFile create(UUID token);

  /** Opens a peer's file and returns the descriptor; empty if it is gone. */
  OptionalInt open(String locator, UUID token);

  Path pathOf(String locator, UUID token);

  /** Whether the owner has retired the file or died. */
  boolean isGone(String locator, UUID token);

  /** Removes files whose owners died. */
  void sweep();

  /** Says how much room there is, for a message about not getting {@code wanted} bytes. */
  String describeShortage(long wanted);

  /**
   * A file that this process created.
   *
   * @param locator how a peer finds it, together with the token
   * @param delete closes the descriptor and removes the file
   */
  record OwnedFile(int fd, String locator, Runnable delete) {}
}
