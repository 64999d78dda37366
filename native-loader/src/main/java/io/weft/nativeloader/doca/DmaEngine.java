package io.weft.nativeloader.doca;

import com.sun.jna.Pointer;
import io.weft.nativeloader.NativeCallException;
import io.weft.nativeloader.OutParameters;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.function.IntSupplier;
import java.util.function.LongToIntFunction;
import java.util.function.ToIntFunction;

/**
 * A network card that copies between one range of host memory and one of a GPU's. It is for one
 * thread at a time, with the GPU's context current. Failures are {@link NativeCallException}s.
 */
public final class DmaEngine implements AutoCloseable {
  /** Memory that outlives the engine. */
  public record Range(long address, long size) {}

  private static final int NOT_FOUND = 16;
  private static final Duration TIMEOUT = Duration.ofSeconds(10);

  private final DocaCalls.Core core;
  private final DocaCalls.Dma calls;
  private final OutParameters out;

  /** Latest first. */
  private final Deque<IntSupplier> tearDown = new ArrayDeque<>();

  /** A field, since the library keeps it. */
  private final DocaCalls.Completion completion = (task, taskData, contextData) -> completed = true;

  private boolean completed;
  private long longestCopy;
  private long hostMap;
  private long gpuMap;
  private long inventory;
  private long engine;
  private long dma;

  private DmaEngine(Doca doca) {
    this.core = doca.core;
    this.calls = doca.dma;
    this.out = new OutParameters(core::doca_error_get_name);
  }

  /** The first two are PCIe addresses. */
  public static DmaEngine start(Doca doca, String nic, String gpu, Range onHost, Range onGpu) {
    DmaEngine made = new DmaEngine(doca);
    try {
      long device = made.openNic(nic);
      made.hostMap =
          made.map(
              device,
              map -> made.core.doca_mmap_set_memrange(map, onHost.address(), onHost.size()));
      made.gpuMap = made.mapGpu(doca, device, gpu, onGpu);
      made.startContext(device);
      return made;
    } catch (NativeCallException e) {
      made.close();
      throw e;
    }
  }

  /** Returns once the bytes have arrived. After a failure, the engine must not copy again. */
  public void copy(long host, long gpu, long size, boolean toGpu) {
    for (long done = 0; done < size; done += longestCopy) {
      long piece = Math.min(longestCopy, size - done);
      int held = tearDown.size();
      long onHost = buffer(hostMap, host + done, piece, toGpu);
      long onGpu = buffer(gpuMap, gpu + done, piece, !toGpu);
      run(toGpu ? onHost : onGpu, toGpu ? onGpu : onHost);
      while (tearDown.size() > held) {
        out.check("doca_buf_dec_refcount", tearDown.pop().getAsInt());
      }
    }
  }

  /** Stops at the first failure, since what remains is then still in use. */
  @Override
  public void close() {
    int status = 0;
    while (status == 0 && !tearDown.isEmpty()) {
      status = tearDown.pop().getAsInt();
    }
    tearDown.clear();
  }

  private long openNic(String nic) {
    int[] count = {0};
    long list =
        out.aLong(
            "doca_devinfo_create_list", result -> core.doca_devinfo_create_list(result, count));
    try {
      for (int i = 0; i < count[0]; i++) {
        long info = new Pointer(list).getLong((long) i * Long.BYTES);
        if (out.bytes(
                    "doca_devinfo_is_equal_pci_addr",
                    1,
                    equal -> core.doca_devinfo_is_equal_pci_addr(info, nic, equal))[0]
            != 0) {
          out.check(
              "doca_dma_cap_task_memcpy_is_supported",
              calls.doca_dma_cap_task_memcpy_is_supported(info));
          longestCopy =
              out.aLong(
                  "doca_dma_cap_task_memcpy_get_max_buf_size",
                  size -> calls.doca_dma_cap_task_memcpy_get_max_buf_size(info, size));
          return create(
              "doca_dev_open", device -> core.doca_dev_open(info, device), core::doca_dev_close);
        }
      }
      throw new NativeCallException(
          "doca_devinfo_create_list", NOT_FOUND, "there is no card at " + nic);
    } finally {
      out.check("doca_devinfo_destroy_list", core.doca_devinfo_destroy_list(list));
    }
  }

  private long mapGpu(Doca doca, long device, String address, Range range) {
    long gpu =
        create(
            "doca_gpu_create",
            result -> doca.gpu.doca_gpu_create(address, result),
            doca.gpu::doca_gpu_destroy);
    int[] fd = {0};
    if (doca.gpu.doca_gpu_dmabuf_fd(gpu, range.address(), range.size(), fd) != 0) {
      // Without DMA-BUF, the nvidia-peermem module maps it as it would host memory.
      return map(device, map -> core.doca_mmap_set_memrange(map, range.address(), range.size()));
    }
    tearDown.push(
        () -> {
          doca.libc.close(fd[0]);
          return 0;
        });
    return map(
        device,
        map -> core.doca_mmap_set_dmabuf_memrange(map, fd[0], range.address(), 0, range.size()));
  }

  private long map(long device, LongToIntFunction setRange) {
    long map = create("doca_mmap_create", core::doca_mmap_create, core::doca_mmap_destroy);
    out.check("doca_mmap_add_dev", core.doca_mmap_add_dev(map, device));
    out.check("doca_mmap_set_memrange", setRange.applyAsInt(map));
    out.check("doca_mmap_start", core.doca_mmap_start(map));
    return map;
  }

  private void startContext(long device) {
    inventory =
        create(
            "doca_buf_inventory_create",
            result -> core.doca_buf_inventory_create(2, result),
            core::doca_buf_inventory_destroy);
    out.check("doca_buf_inventory_start", core.doca_buf_inventory_start(inventory));
    engine = create("doca_pe_create", core::doca_pe_create, core::doca_pe_destroy);
    dma =
        create(
            "doca_dma_create",
            result -> calls.doca_dma_create(device, result),
            calls::doca_dma_destroy);
    long context = calls.doca_dma_as_ctx(dma);
    out.check("doca_pe_connect_ctx", core.doca_pe_connect_ctx(engine, context));
    out.check(
        "doca_dma_task_memcpy_set_conf",
        calls.doca_dma_task_memcpy_set_conf(dma, completion, completion, 1));
    out.check("doca_ctx_start", core.doca_ctx_start(context));
    tearDown.push(() -> core.doca_ctx_stop(context));
  }

  /** A destination starts with no data, since the engine appends. */
  private long buffer(long map, long address, long size, boolean isSource) {
    return create(
        "doca_buf_inventory_buf_get_by_args",
        result ->
            core.doca_buf_inventory_buf_get_by_args(
                inventory, map, address, size, address, isSource ? size : 0, result),
        buffer -> core.doca_buf_dec_refcount(buffer, 0));
  }

  private void run(long from, long to) {
    long task =
        calls.doca_dma_task_memcpy_as_task(
            out.aLong(
                "doca_dma_task_memcpy_alloc_init",
                result -> calls.doca_dma_task_memcpy_alloc_init(dma, from, to, 0, result)));
    completed = false;
    int status = core.doca_task_submit(task);
    if (status == 0) {
      awaitCompletion();
      status = core.doca_task_get_status(task);
    }
    core.doca_task_free(task);
    out.check("a DMA task", status);
  }

  private void awaitCompletion() {
    long start = System.nanoTime();
    while (!completed) {
      if (core.doca_pe_progress(engine) == 0 && System.nanoTime() - start > TIMEOUT.toNanos()) {
        // The card still owns the task and its buffers.
        tearDown.clear();
        throw new NativeCallException(
            "doca_pe_progress", -1, "no completion within " + TIMEOUT.toSeconds() + " s");
      }
    }
  }

  private long create(String name, ToIntFunction<long[]> call, LongToIntFunction destroy) {
    long handle = out.aLong(name, call);
    tearDown.push(() -> destroy.applyAsInt(handle));
    return handle;
  }
}
