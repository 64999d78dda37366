package io.weft.spark.python.broadcast;

import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import com.fasterxml.jackson.databind.node.ObjectNode;
import io.weft.fabric.heap.Heap;
import java.io.EOFException;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.channels.FileChannel;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;

/**
 * A pickle with its buffers taken out of band. Nothing is unpickled or pickled again, so a worker
 * makes the very calls that it would on stock Spark. Only bytes that go straight to a function of
 * NumPy's, pyarrow's or PyTorch's are taken out, since those functions accept any buffer.
 */
final class SplitPickle {
  private static final int SMALLEST_BUFFER = 1024;
  private static final int FIRST_FRAMED_PROTOCOL = 4;
  private static final int PIECE = 256 << 10;

  /** PyTorch's bytes are so many pickles, a count of the elements, and the elements. */
  private static final int TORCH_PICKLES = 5;

  private static final String NEXT_BUFFER = "\227";
  private static final String READONLY_BUFFER = "\230";
  private static final String TUPLE2 = "\206";

  /** Pops PyTorch's function, and pushes one that takes the head and the elements apart. */
  private static final String OTHER_TORCH_FUNCTION = "0cweft._tensors\nstorage_on\n";

  /** What is known of a value on the unpickler's stack or in its memo. */
  private enum Known {
    NOTHING(""),
    NUMPY_1("numpy.core.numeric"),
    NUMPY_2("numpy._core.numeric"),
    ARROW("pyarrow.lib"),
    TORCH("torch.storage"),
    NUMPY_NAME("_frombuffer"),
    ARROW_NAME("py_buffer"),
    TORCH_NAME("_load_from_bytes"),
    NUMPY_FUNCTION(""),
    /** The same, with its arguments' tuple begun. */
    NUMPY_CALL(""),
    ARROW_FUNCTION(""),
    TORCH_FUNCTION("");

    private static final Known[] TEXTS =
        Stream.of(values()).filter(known -> !known.text.isEmpty()).toArray(Known[]::new);

    private final String text;

    Known(String text) {
      this.text = text;
    }

    static Known text(PickleReader reader) throws IOException {
      for (Known known : TEXTS) {
        if (reader.holds(known.text)) {
          return known;
        }
      }
      return NOTHING;
    }

    static Known global(Known module, Known name) {
      return switch (name) {
        case NUMPY_NAME -> module == NUMPY_1 || module == NUMPY_2 ? NUMPY_FUNCTION : NOTHING;
        case ARROW_NAME -> module == ARROW ? ARROW_FUNCTION : NOTHING;
        case TORCH_NAME -> module == TORCH ? TORCH_FUNCTION : NOTHING;
        default -> NOTHING;
      };
    }
  }

  /** Bytes of the file, and then opcodes of Weft's own. */
  private record Span(long start, long length, String suffix) {}

  private final FileChannel file;
  private final List<Span> opcodes = new ArrayList<>();
  private final List<Span> buffers = new ArrayList<>();
  private long copiedTo;

  private SplitPickle(FileChannel file) {
    this.file = file;
  }

  /** The caller keeps the file open until this is written. */
  static SplitPickle of(FileChannel file) throws IOException {
    SplitPickle pickle = new SplitPickle(file);
    PickleReader reader = new PickleReader(file, 0);
    // Earlier protocols number their memo in another way.
    if (reader.next() == PickleReader.PROTO && reader.number() >= FIRST_FRAMED_PROTOCOL) {
      pickle.scan(reader);
    }
    pickle.replace(file.size(), file.size(), "");
    return pickle;
  }

  long bufferBytes() {
    return lengthOf(buffers);
  }

  long opcodeBytes() {
    return lengthOf(opcodes);
  }

  /** That of {@link #writeTo}. */
  long length() {
    return Heap.align(head().length)
        + Heap.align(opcodeBytes())
        + buffers.stream().mapToLong(span -> Heap.align(span.length())).sum();
  }

  /** In the layout of the module's {@code _layout}. */
  void writeTo(OutputStream out) throws IOException {
    byte[] head = head();
    out.write(head);
    pad(head.length, out);
    byte[] piece = new byte[PIECE];
    for (Span span : opcodes) {
      copy(span, piece, out);
    }
    pad(opcodeBytes(), out);
    for (Span span : buffers) {
      copy(span, piece, out);
      pad(span.length(), out);
    }
  }

  private void scan(PickleReader reader) throws IOException {
    Map<Long, Known> memo = new HashMap<>();
    long memoSize = 0;
    Known top = Known.NOTHING;
    Known below = Known.NOTHING;
    for (int opcode = reader.next(); opcode != PickleReader.STOP; opcode = reader.next()) {
      if (opcode == PickleReader.FRAME) {
        // Frames are optional, and would have the wrong lengths.
        replace(reader.start(), reader.end(), "");
      } else if (opcode == PickleReader.MEMOIZE) {
        if (top != Known.NOTHING) {
          memo.put(memoSize, top);
        }
        memoSize++;
      } else {
        Known pushed =
            switch (opcode) {
              case PickleReader.SHORT_BINUNICODE -> Known.text(reader);
              case PickleReader.BINGET, PickleReader.LONG_BINGET ->
                  memo.getOrDefault(reader.number(), Known.NOTHING);
              case PickleReader.STACK_GLOBAL -> Known.global(below, top);
              case PickleReader.MARK ->
                  top == Known.NUMPY_FUNCTION ? Known.NUMPY_CALL : Known.NOTHING;
              case PickleReader.BINBYTES, PickleReader.BINBYTES8, PickleReader.BYTEARRAY8 -> {
                takeOut(reader, top, /* isReadOnly= */ opcode != PickleReader.BYTEARRAY8);
                yield Known.NOTHING;
              }
              default -> Known.NOTHING;
            };
        below = top;
        top = pushed;
      }
    }
  }

  private void takeOut(PickleReader reader, Known consumer, boolean isReadOnly) throws IOException {
    if (reader.number() < SMALLEST_BUFFER) {
      return;
    }
    long start = reader.end() - reader.number();
    if (consumer == Known.NUMPY_CALL || consumer == Known.ARROW_FUNCTION) {
      replace(reader.start(), reader.end(), NEXT_BUFFER + (isReadOnly ? READONLY_BUFFER : ""));
      buffers.add(new Span(start, reader.number(), ""));
    } else if (consumer == Known.TORCH_FUNCTION) {
      PickleReader inner = new PickleReader(file, start);
      for (int pickles = 0; pickles < TORCH_PICKLES; ) {
        pickles += inner.next() == PickleReader.STOP ? 1 : 0;
      }
      long elements = Math.min(inner.end() + Long.BYTES, reader.end());
      replace(
          reader.start(), reader.end(), OTHER_TORCH_FUNCTION + NEXT_BUFFER + NEXT_BUFFER + TUPLE2);
      buffers.add(new Span(start, elements - start, ""));
      buffers.add(new Span(elements, reader.end() - elements, ""));
    }
  }

  private void replace(long from, long to, String others) {
    opcodes.add(new Span(copiedTo, from - copiedTo, others));
    copiedTo = to;
  }

  private byte[] head() {
    ObjectNode index = JsonNodeFactory.instance.objectNode().put("kind", "pickle");
    ArrayNode lengths = index.putArray("lengths").add(opcodeBytes());
    buffers.forEach(span -> lengths.add(span.length()));
    byte[] text = index.toString().getBytes(StandardCharsets.UTF_8);
    return ByteBuffer.allocate(Long.BYTES + text.length)
        .order(ByteOrder.LITTLE_ENDIAN)
        .putLong(text.length)
        .put(text)
        .array();
  }

  private void copy(Span span, byte[] piece, OutputStream out) throws IOException {
    for (long done = 0; done < span.length(); ) {
      int count =
          file.read(
              ByteBuffer.wrap(piece, 0, (int) Math.min(piece.length, span.length() - done)),
              span.start() + done);
      if (count < 0) {
        throw new EOFException("the pickle is cut short");
      }
      out.write(piece, 0, count);
      done += count;
    }
    out.write(span.suffix().getBytes(StandardCharsets.ISO_8859_1));
  }

  private static void pad(long length, OutputStream out) throws IOException {
    out.write(new byte[(int) (Heap.align(length) - length)]);
  }

  private static long lengthOf(List<Span> spans) {
    return spans.stream().mapToLong(span -> span.length() + span.suffix().length()).sum();
  }
}
