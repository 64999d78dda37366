package io.weft.fabric.conformance;

import io.weft.fabric.FabricException;
import io.weft.fabric.heap.Block;
import io.weft.fabric.heap.Guard;
import io.weft.fabric.heap.Heap;
import io.weft.fabric.heap.HeapFullException;
import io.weft.fabric.rank.Fabric;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.SplittableRandom;
import java.util.stream.Collectors;
import java.util.stream.LongStream;
import java.util.zip.CRC32C;

/** The rank whose memory is tried. It takes lines of text, so that it can be another process. */
public final class Owner {
  private final Fabric fabric;
  private final Heap heap;
  private final List<Block> blocks = new ArrayList<>();

  /** Its blocks lie on the device if it has one. */
  public Owner(Fabric fabric) {
    this.fabric = fabric;
    this.heap = fabric.deviceHeap().orElse(fabric.heap());
  }

  /** A request is a word and numbers, and its answer is numbers. */
  public String answer(String request) {
    List<String> words = List.of(request.split(" ", -1));
    long[] numbers = words.stream().skip(1).mapToLong(Long::parseLong).toArray();
    try {
      return run(words.get(0), numbers).mapToObj(Long::toString).collect(Collectors.joining(" "));
    } catch (HeapFullException e) {
      throw new FabricException(e.reason(), e);
    }
  }

  static byte[] random(long seed, int length) {
    byte[] bytes = new byte[length];
    new SplittableRandom(seed).nextBytes(bytes);
    return bytes;
  }

  static long checksum(byte[] bytes) {
    CRC32C checksum = new CRC32C();
    checksum.update(bytes);
    return checksum.getValue();
  }

  private LongStream run(String command, long[] numbers) throws HeapFullException {
    switch (command) {
      case "allocate" -> {
        Block block = heap.allocate(numbers[0]);
        blocks.add(block);
        block.put(0, ByteBuffer.wrap(random(numbers[1], (int) numbers[0])));
        return LongStream.of(block.regionId(), block.offset());
      }
      case "checksum" -> {
        byte[] bytes = new byte[(int) numbers[0]];
        blocks.get(blocks.size() - 1).get(0, ByteBuffer.wrap(bytes));
        return LongStream.of(checksum(bytes));
      }
      case "issue" -> {
        Guard guard = fabric.guards().issue();
        return LongStream.of(guard.regionId(), guard.offset(), guard.generation());
      }
      case "revoke" -> fabric.guards().revoke(new Guard((int) numbers[0], numbers[1], numbers[2]));
      case "retire" -> {
        blocks.forEach(Block::free);
        blocks.clear();
        heap.retireIdle(Duration.ZERO);
      }
      case "leave" -> fabric.close();
      default -> throw new IllegalArgumentException("unknown request " + command);
    }
    return LongStream.of(0);
  }
}
