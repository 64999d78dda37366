package io.weft.spark.python.broadcast;

import java.io.EOFException;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import org.jspecify.annotations.Nullable;

/** Steps through a pickle's opcodes, without acting on any. */
final class PickleReader {
  static final int STOP = '.';
  static final int MARK = '(';
  static final int BINGET = 'h';
  static final int LONG_BINGET = 'j';
  static final int BINBYTES = 'B';
  static final int PROTO = 0x80;
  static final int SHORT_BINUNICODE = 0x8c;
  static final int BINBYTES8 = 0x8e;
  static final int STACK_GLOBAL = 0x93;
  static final int MEMOIZE = 0x94;
  static final int FRAME = 0x95;
  static final int BYTEARRAY8 = 0x96;

  /** What follows an opcode: a number of so many bytes, which may count further bytes; or lines. */
  private record Operand(int width, boolean isLength, int lines) {}

  private static final @Nullable Operand[] OPERANDS = new Operand[256];

  static {
    define("().012NQRabdelostu}]\201\205\206\207\210\211\217\220\221\222\223\224", 0, false, 0);
    define("Khq\200\202", 1, false, 0);
    define("M\203", 2, false, 0);
    define("Jjr\204", 4, false, 0);
    define("G\225", 8, false, 0);
    define("UC\212\214", 1, true, 0);
    define("TBX\213", 4, true, 0);
    define("\215\216\226", 8, true, 0);
    define("ILFSVPgp", 0, false, 1);
    define("ci", 0, false, 2);
  }

  private final FileChannel file;
  private final ByteBuffer window = ByteBuffer.allocate(64 << 10).limit(0);
  private long windowStart;
  private long start;
  private long end;
  private long number;

  PickleReader(FileChannel file, long position) {
    this.file = file;
    this.end = position;
  }

  private static void define(String opcodes, int width, boolean isLength, int lines) {
    opcodes.chars().forEach(opcode -> OPERANDS[opcode] = new Operand(width, isLength, lines));
  }

  /** Returns the next opcode. It throws at one that it does not know, or at the file's end. */
  int next() throws IOException {
    start = end;
    int opcode = byteAt(end++);
    Operand operand = OPERANDS[opcode];
    if (operand == null) {
      throw new IOException("the pickle has the opcode " + opcode + " at " + start);
    }
    number = 0;
    for (int i = 0; i < operand.width(); i++) {
      number |= (long) byteAt(end++) << (Byte.SIZE * i);
    }
    if (operand.isLength()) {
      if (number < 0 || end + number < 0) {
        throw new IOException("the pickle has an impossible length at " + start);
      }
      end += number;
    }
    for (int lines = operand.lines(); lines > 0; end++) {
      lines -= byteAt(end) == '\n' ? 1 : 0;
    }
    return opcode;
  }

  /** Where the opcode is. */
  long start() {
    return start;
  }

  /** Where the next one is. */
  long end() {
    return end;
  }

  /** The opcode's number, or the length of its bytes. */
  long number() {
    return number;
  }

  /** Whether the opcode's bytes are this ASCII text. */
  boolean holds(String text) throws IOException {
    boolean same = number == text.length();
    for (int i = 0; same && i < number; i++) {
      same = byteAt(end - number + i) == text.charAt(i);
    }
    return same;
  }

  private int byteAt(long position) throws IOException {
    if (position < windowStart || position >= windowStart + window.limit()) {
      windowStart = position;
      if (file.read(window.clear(), position) <= 0) {
        throw new EOFException("the pickle is cut short");
      }
      window.flip();
    }
    return Byte.toUnsignedInt(window.get((int) (position - windowStart)));
  }
}
