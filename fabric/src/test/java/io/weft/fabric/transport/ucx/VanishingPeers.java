package io.weft.fabric.transport.ucx;

import io.weft.fabric.memory.Window;
import io.weft.nativeloader.LibraryLoader;
import java.nio.ByteBuffer;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;

/** Resets many connections while an owner answers on them. The argument is UCX's folder. */
final class VanishingPeers {
  private static final int SIZE = 8 << 20;

  private VanishingPeers() {}

  public static void main(String[] args) throws Exception {
    LibraryLoader loader = new LibraryLoader(List.of(Path.of(args[0])));
    ByteBuffer bytes = ByteBuffer.allocate(SIZE - Long.BYTES);
    try (UcxTransport owner = UcxTransportTest.start(loader, "127.0.0.1");
        Window memory = owner.memorySource().orElseThrow().commit(SIZE)) {
      String key = owner.export(1, memory).orElseThrow().key();
      memory.putSignal(0, 42);
      for (int round = 0; round < 60; round++) {
        try (UcxTransport peer = UcxTransportTest.start(loader, "127.0.0.1")) {
          Window window = peer.connect(owner.contact()).open(key, SIZE);
          boolean puts = round % 3 == 2;
          Stream.generate(
                  () ->
                      puts
                          ? window.putAsync(Long.BYTES, bytes)
                          : window.getAsync(Long.BYTES, bytes))
              .limit(5)
              .toList()
              .get(0)
              .join();
        }
      }
      try (UcxTransport last = UcxTransportTest.start(loader, "127.0.0.1")) {
        System.out.println(
            "the owner still answers "
                + last.connect(owner.contact()).open(key, SIZE).getSignal(0));
      }
    }
  }
}
