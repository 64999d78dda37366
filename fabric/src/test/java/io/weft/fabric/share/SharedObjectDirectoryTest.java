package io.weft.fabric.share;

import static org.assertj.core.api.Assertions.assertThat;

import io.weft.fabric.lease.ObjectId;
import io.weft.fabric.rank.Rank;
import io.weft.fabric.share.SharedObjectDirectory.Kind;
import io.weft.fabric.share.SharedObjectDirectory.Reply;
import io.weft.fabric.share.SharedObjectDirectory.Request;
import io.weft.fabric.share.SharedObjectDirectory.Status;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import org.junit.jupiter.api.Test;

/** A rank's name begins with that of its domain. */
class SharedObjectDirectoryTest {
  private static final String KEY = "key";

  private final Set<String> dead = new HashSet<>();
  private long now;
  private final SharedObjectDirectory directory =
      new SharedObjectDirectory(rank -> !dead.contains(rank.name()), () -> now);

  private static ObjectId copyOf(String rank) {
    return new ObjectId(new Rank(rank), 1, 1);
  }

  private Reply ask(Kind kind, String rank, long claim, ObjectId object) {
    return directory.answer(
        new Request(kind, KEY, rank.substring(0, 1), new Rank(rank), claim, object));
  }

  private Status acquire(String rank, long claim) {
    return ask(Kind.ACQUIRE, rank, claim, null).status();
  }

  @Test
  void eachDomainMakesOneCopy() {
    assertThat(List.of(acquire("a1", 1), acquire("a2", 1), acquire("a1", 2), acquire("b1", 1)))
        .containsExactly(Status.CLAIMED, Status.WAIT, Status.WAIT, Status.CLAIMED);

    assertThat(ask(Kind.PUBLISH, "a1", 1, copyOf("a1")).objects()).isEmpty();

    assertThat(ask(Kind.ACQUIRE, "a2", 2, null))
        .isEqualTo(new Reply(Status.FOUND, List.of(copyOf("a1"))));
    assertThat(acquire("b2", 1)).isEqualTo(Status.WAIT);
  }

  @Test
  void aClaimWhoseReplyWasLostLapsesButOneThatIsRenewedDoesNot() {
    acquire("a1", 1);
    acquire("b1", 1);
    for (int step = 0; step < 3; step++) {
      now += SharedObjectDirectory.CLAIM_LIFE.toNanos() / 2;
      ask(Kind.RENEW, "b1", 1, null);
    }

    assertThat(acquire("a1", 2)).isEqualTo(Status.CLAIMED);
    assertThat(acquire("b2", 1)).isEqualTo(Status.WAIT);
  }

  @Test
  void theClaimOfARankThatDiedOrGaveUpPassesOnAndItsLateCopyIsRefused() {
    acquire("a1", 1);
    dead.add("a1");
    assertThat(acquire("a2", 1)).isEqualTo(Status.CLAIMED);
    assertThat(ask(Kind.PUBLISH, "a1", 1, copyOf("a1")).objects()).containsExactly(copyOf("a1"));
    assertThat(acquire("a3", 1)).isEqualTo(Status.WAIT);

    ask(Kind.PUBLISH, "a2", 1, null);

    assertThat(acquire("a3", 2)).isEqualTo(Status.CLAIMED);
  }

  @Test
  void aRemovalDuringAFetchLeavesNothing() {
    directory.setOrigin(KEY, "d", copyOf("d"));
    acquire("a1", 1);

    assertThat(ask(Kind.REMOVE, "d", 0, null).objects()).containsExactly(copyOf("d"));
    ask(Kind.RENEW, "a1", 1, null);

    assertThat(ask(Kind.PUBLISH, "a1", 1, copyOf("a1")).objects()).containsExactly(copyOf("a1"));
    assertThat(directory.size()).isZero();
  }

  @Test
  void copiesSpreadAsATreeAndReadersNeverDropTheOrigin() {
    directory.setOrigin(KEY, "z", copyOf("z"));
    for (String rank : List.of("a", "b", "c", "d")) {
      assertThat(ask(Kind.ACQUIRE_WITH_SOURCE, rank, 1, null))
          .isEqualTo(new Reply(Status.CLAIMED, List.of(copyOf("z"))));
    }
    assertThat(ask(Kind.ACQUIRE_WITH_SOURCE, "e", 1, null).status()).isEqualTo(Status.WAIT);
    ask(Kind.PUBLISH, "a", 1, copyOf("a"));
    assertThat(ask(Kind.ACQUIRE_WITH_SOURCE, "e", 2, null).status()).isEqualTo(Status.CLAIMED);

    assertThat(ask(Kind.DROP, "a", 0, copyOf("a")).objects()).containsExactly(copyOf("a"));
    assertThat(ask(Kind.DROP, "z", 0, copyOf("z")).objects()).isEmpty();
    assertThat(acquire("z", 1)).isEqualTo(Status.FOUND);
  }
}
