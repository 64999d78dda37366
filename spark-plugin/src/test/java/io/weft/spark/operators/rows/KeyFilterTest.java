package io.weft.spark.operators.rows;

import static org.apache.spark.unsafe.Platform.LONG_ARRAY_OFFSET;
import static org.assertj.core.api.Assertions.assertThat;

import java.util.function.LongPredicate;
import java.util.stream.LongStream;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.constraints.IntRange;

class KeyFilterTest {
  private static final int KEYS = 1 << 13;

  @Property(tries = 40, seed = "4")
  void itHasItsKeysAndFewOthersWhateverTheirStride(
      @ForAll long first, @ForAll @IntRange(max = 48) int strideBits) {
    long length = KeyFilter.length(2 * KEYS);
    long[] words = new long[(int) length / Long.BYTES];
    keys(first, strideBits, 0)
        .forEach(key -> KeyFilter.add(words, LONG_ARRAY_OFFSET, length, KeyFilter.hash(key)));

    LongPredicate passes =
        key -> KeyFilter.mayHave(words, LONG_ARRAY_OFFSET, length, KeyFilter.hash(key));
    assertThat(keys(first, strideBits, 0).filter(passes).count()).isEqualTo(KEYS);
    assertThat(keys(first, strideBits, 1).filter(passes).count()).isLessThan(KEYS / 16);
  }

  private static LongStream keys(long first, int strideBits, int parity) {
    return LongStream.range(0, KEYS).map(i -> first + ((2 * i + parity) << strideBits));
  }
}
