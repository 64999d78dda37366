package io.weft.nativeloader.memfabric;

import com.sun.jna.Callback;
import com.sun.jna.Library;
import io.weft.nativeloader.LibraryLoader;
import io.weft.nativeloader.NativeCallException;
import io.weft.nativeloader.NativeLibraryException;
import io.weft.nativeloader.OutParameters;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.Objects;
import java.util.Optional;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * {@code libmf_smem}, whose state is per process. Calls throw {@link NativeCallException} with the
 * library's last error.
 */
public final class Smem {
  public static final String LIBRARY = "libmf_smem.so";

  /** The ABI changes with every release. */
  public static final String RELEASE = "1.0.0";

  public static final int LARGEST_WORLD = 1024;

  /** Every rank's memory is a multiple of this. */
  public static final long GRANULE = 2 << 20;

  /** How data moves. */
  public enum Protocol {
    SDMA(1),
    RDMA(2),
    TCP(4),
    DEVICE_RDMA(8);

    private final int operationType;

    Protocol(int operationType) {
      this.operationType = operationType;
    }
  }

  /**
   * One rank's place in a world. All ranks must agree on the world's size, the protocol and the
   * memory.
   *
   * @param host on which this rank listens, at {@code port}
   * @param onDevice HBM rather than DRAM
   */
  public record Seat(
      String storeUrl,
      int worldSize,
      int rank,
      String host,
      int port,
      int deviceId,
      Protocol protocol,
      long bytes,
      boolean onDevice) {}

  /** Called on the library's threads. */
  public interface LogCallback extends Callback {
    void invoke(int level, String message);
  }

  interface Calls extends Library {
    int smem_init(int flags);

    int smem_set_extern_logger(LogCallback logger);

    int smem_set_log_level(int level);

    @Nullable String smem_get_and_clear_last_err_msg();

    int smem_create_config_store(String url);

    int smem_bm_config_init(byte[] config);

    int smem_bm_init(String url, int worldSize, short deviceId, byte[] config);

    void smem_bm_uninit(int flags);

    long smem_bm_create(
        int id, int members, int operation, long dramBytes, long hbmBytes, int flags);

    void smem_bm_destroy(long handle);

    int smem_bm_join(long handle, int flags);

    int smem_bm_leave(long handle, int flags);

    long smem_bm_ptr_by_mem_type(long handle, int memoryType, short rank);

    /** The parameters are source, destination and size, and a later release's stream. */
    int smem_bm_copy(long handle, long[] parameters, int direction, int flags);
  }

  private static final int CONFIG_LENGTH = 3676;
  private static final int START_STORE_OFFSET = 12;
  private static final int AUTO_RANKING_OFFSET = 16;
  private static final int RANK_OFFSET = 18;
  private static final int URL_OFFSET = 24;
  private static final int URL_LENGTH = 64;
  private static final int TIMEOUTS = 3;
  private static final int TIMEOUT_SECONDS = 20;
  private static final int DEVICE_MEMORY = 2;
  private static final int HOST_MEMORY = 3;
  private static final int TO_HOST = 2;
  private static final int FROM_HOST = 3;
  private static final int FAILED = -1;

  /** Static, since the library keeps calling it. */
  private static final SmemLog LOG = new SmemLog();

  private final Calls calls;
  private final String file;
  private final LogCutOff cutOff;
  private final OutParameters out = new OutParameters(status -> lastError());

  private Smem(Calls calls, String file, LogCutOff cutOff) {
    this.cutOff = cutOff;
    this.calls = calls;
    this.file = file;
  }

  /** Refuses any release but {@link #RELEASE}. */
  public static synchronized Smem load(LibraryLoader loader) throws NativeLibraryException {
    // It looks for this by name, and finds it loaded already.
    loader.preload("libmf_hybm_core.so");
    Smem smem =
        new Smem(
            loader.load(LIBRARY, Calls.class),
            loader.locate(LIBRARY),
            new LogCutOff(loader, loader.locate(LIBRARY)));
    String release = smem.initialise().orElse("unknown");
    if (!release.equals(RELEASE) || !smem.hasKnownLayout()) {
      throw new NativeLibraryException(
          "%s is release %s%s, and Weft works only with MemFabric %s"
              .formatted(
                  smem.file,
                  release,
                  release.equals(RELEASE) ? " with a changed ABI" : "",
                  RELEASE),
          null);
    }
    return smem;
  }

  public String describe() {
    return file + ", MemFabric " + RELEASE;
  }

  /** Hosts a world's store, until this process ends. */
  public void createStore(String url) {
    LOG.takeErrors();
    try {
      out.check("smem_create_config_store", calls.smem_create_config_store(url));
    } finally {
      cutOff.arrange();
    }
  }

  /** Returns the handle of the world's memory. It does not wait for other ranks. */
  public long join(Seat seat) {
    LOG.takeErrors();
    long handle = 0;
    try {
      out.check(
          "smem_bm_init",
          calls.smem_bm_init(
              seat.storeUrl(), seat.worldSize(), (short) seat.deviceId(), config(seat)));
      handle =
          calls.smem_bm_create(
              0,
              seat.worldSize(),
              seat.protocol().operationType,
              seat.onDevice() ? 0 : seat.bytes(),
              seat.onDevice() ? seat.bytes() : 0,
              0);
      out.check("smem_bm_create", handle == 0 ? FAILED : 0);
      out.check("smem_bm_join", calls.smem_bm_join(handle, 0));
      return handle;
    } catch (NativeCallException e) {
      destroy(handle);
      throw e;
    } finally {
      cutOff.arrange();
    }
  }

  /** No copy may be under way. */
  public void leave(long handle) {
    try {
      out.check("smem_bm_leave", calls.smem_bm_leave(handle, 0));
    } finally {
      destroy(handle);
    }
  }

  /** Where a rank's memory starts. Only this rank's own DRAM can be dereferenced. */
  public long baseOf(long handle, int rank, boolean onDevice) {
    long base =
        calls.smem_bm_ptr_by_mem_type(handle, onDevice ? DEVICE_MEMORY : HOST_MEMORY, (short) rank);
    out.check("smem_bm_ptr_by_mem_type", base == 0 ? FAILED : 0);
    return base;
  }

  /** Blocks, for minutes if the peer is dead or the range leaves its memory. */
  public void get(long handle, long global, long host, long size) {
    out.check(
        "smem_bm_copy", calls.smem_bm_copy(handle, new long[] {global, host, size, 0}, TO_HOST, 0));
  }

  /** Blocks as {@link #get} does. */
  public void put(long handle, long global, long host, long size) {
    out.check(
        "smem_bm_copy",
        calls.smem_bm_copy(handle, new long[] {host, global, size, 0}, FROM_HOST, 0));
  }

  /** The library has no call for its release, but logs it when it starts. */
  private Optional<String> initialise() {
    out.check("smem_set_extern_logger", calls.smem_set_extern_logger(LOG));
    out.check("smem_set_log_level", calls.smem_set_log_level(SmemLog.INFO));
    out.check("smem_init", calls.smem_init(0));
    out.check("smem_set_log_level", calls.smem_set_log_level(SmemLog.WARNING));
    return LOG.takeRelease();
  }

  /** Forks keep the release's number, and widen the configuration. */
  private boolean hasKnownLayout() {
    byte[] config = new byte[2 * CONFIG_LENGTH];
    Arrays.fill(config, (byte) 1);
    out.check("smem_bm_config_init", calls.smem_bm_config_init(config));
    return config[URL_OFFSET] == 0
        && IntStream.range(CONFIG_LENGTH, config.length).allMatch(at -> config[at] == 1);
  }

  private byte[] config(Seat seat) {
    byte[] bytes = out.bytes("smem_bm_config_init", CONFIG_LENGTH, calls::smem_bm_config_init);
    // The library adds the rank to the port.
    byte[] url = url(seat.host(), seat.port() - seat.rank()).getBytes(StandardCharsets.US_ASCII);
    Objects.checkIndex(url.length, URL_LENGTH);
    ByteBuffer config = ByteBuffer.wrap(bytes).order(ByteOrder.nativeOrder());
    for (int timeout = 0; timeout < TIMEOUTS; timeout++) {
      config.putInt(TIMEOUT_SECONDS);
    }
    config
        .put(START_STORE_OFFSET, (byte) 0)
        .put(AUTO_RANKING_OFFSET, (byte) 0)
        .putShort(RANK_OFFSET, (short) seat.rank())
        .put(URL_OFFSET, url);
    return bytes;
  }

  /** {@code host} is an IP address. */
  public static String url(String host, int port) {
    return "tcp://" + (host.contains(":") ? "[" + host + "]" : host) + ":" + port;
  }

  private void destroy(long handle) {
    if (handle != 0) {
      calls.smem_bm_destroy(handle);
    }
    calls.smem_bm_uninit(0);
  }

  /** Its last error is often a generic line, with the cause only in its log. */
  private String lastError() {
    return (Objects.toString(calls.smem_get_and_clear_last_err_msg(), "") + " " + LOG.takeErrors())
        .strip();
  }
}
