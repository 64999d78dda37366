package io.weft.spark.python.broadcast;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.ByteArrayOutputStream;
import java.io.EOFException;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.ArrayList;
import java.util.List;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.constraints.IntRange;
import net.jqwik.api.constraints.Size;

class SplitPickleTest {
  private static final String NUMPY =
      text("numpy._core.numeric") + text("_frombuffer") + "\223\224";

  /** The function is the third entry of the memo. */
  private static final String NUMPY_AGAIN = "h\002";

  @Property(tries = 100, seed = "1")
  void takesOutOnlyTheLargeBuffersThatGoToNumPy(
      @ForAll @Size(max = 8) List<@IntRange(min = -90_000, max = 90_000) Integer> sizes)
      throws IOException {
    StringBuilder pickle = new StringBuilder("\200\005" + NUMPY);
    StringBuilder opcodes = new StringBuilder(pickle);
    List<String> buffers = new ArrayList<>();
    for (int size : sizes) {
      // These bytes read as opcodes too, should the reader lose its place.
      String bytes = (size % 2 == 0 ? "." : "\226").repeat(Math.abs(size));
      String before = size < 0 ? text("a plain bytearray") : NUMPY_AGAIN + "(";
      String operation = "\226" + number(bytes.length()) + bytes;
      pickle.append(before).append('\225').append(number(9)).append(operation);
      opcodes.append(before).append(size >= 1024 ? "\227" : operation);
      if (size >= 1024) {
        buffers.add(bytes);
      }
    }
    buffers.add(0, opcodes + ".");

    assertThat(partsOf(pickle + ".")).isEqualTo(buffers);
  }

  @Property(tries = 50, seed = "1")
  void refusesAPickleThatIsCutShort(@ForAll @IntRange(max = 2050) int length) {
    String whole = "\200\005" + NUMPY + "(\226" + number(2048) + "x".repeat(2048) + ".";

    assertThatThrownBy(() -> partsOf(whole.substring(0, length))).isInstanceOf(EOFException.class);
  }

  private static List<String> partsOf(String pickle) throws IOException {
    Path path = Files.writeString(Files.createTempFile("pickle", ""), pickle, ISO_8859_1);
    ByteArrayOutputStream out = new ByteArrayOutputStream();
    try (FileChannel file = FileChannel.open(path, StandardOpenOption.DELETE_ON_CLOSE)) {
      SplitPickle split = SplitPickle.of(file);
      split.writeTo(out);
      assertThat((long) out.size()).isEqualTo(split.length());
    }
    String whole = out.toString(ISO_8859_1);
    int end = whole.indexOf('}') + 1;
    List<String> parts = new ArrayList<>();
    for (JsonNode length :
        new ObjectMapper().readTree(whole.substring(Long.BYTES, end)).get("lengths")) {
      int start = (end + 63) / 64 * 64;
      end = start + length.asInt();
      parts.add(whole.substring(start, end));
    }
    return parts;
  }

  private static String text(String text) {
    return "\214" + (char) text.length() + text + "\224";
  }

  private static String number(long value) {
    return new String(
        ByteBuffer.allocate(Long.BYTES).order(ByteOrder.LITTLE_ENDIAN).putLong(value).array(),
        ISO_8859_1);
  }
}
