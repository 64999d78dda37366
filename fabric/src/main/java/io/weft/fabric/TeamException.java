package io.weft.fabric;

import java.util.Arrays;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** A team's operation failed because of some of its members, whom the message names. */
public final class TeamException extends FabricException {
  private static final long serialVersionUID = 1L;

  private final int[] members;

  /** An exception that blames {@code members}. */
  public TeamException(String message, List<Integer> members, @Nullable Throwable cause) {
    super(message, cause);
    this.members = members.stream().mapToInt(Integer::intValue).toArray();
  }

  /** The ranks of the members at fault, as far as they are known. */
  public List<Integer> members() {
    return Arrays.stream(members).boxed().toList();
  }
}
