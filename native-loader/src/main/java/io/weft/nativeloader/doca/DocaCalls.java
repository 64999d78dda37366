package io.weft.nativeloader.doca;

import com.sun.jna.Callback;
import com.sun.jna.Library;

/** The prototypes of DOCA 3, by library. Handles and addresses are longs. */
interface DocaCalls {
  /** Runs inside {@code doca_pe_progress}. */
  interface Completion extends Callback {
    void invoke(long task, long taskData, long contextData);
  }

  /** {@code libdoca_common}. */
  interface Core extends Library {
    String doca_error_get_name(int error);

    int doca_devinfo_create_list(long[] list, int[] count);

    int doca_devinfo_destroy_list(long list);

    int doca_devinfo_is_equal_pci_addr(long info, String address, byte[] equal);

    int doca_dev_open(long info, long[] device);

    int doca_dev_close(long device);

    int doca_mmap_create(long[] map);

    int doca_mmap_add_dev(long map, long device);

    int doca_mmap_set_memrange(long map, long address, long size);

    int doca_mmap_set_dmabuf_memrange(long map, int fd, long address, long offset, long size);

    int doca_mmap_start(long map);

    int doca_mmap_destroy(long map);

    int doca_buf_inventory_create(long elements, long[] inventory);

    int doca_buf_inventory_start(long inventory);

    int doca_buf_inventory_destroy(long inventory);

    int doca_buf_inventory_buf_get_by_args(
        long inventory, long map, long address, long size, long data, long dataSize, long[] buffer);

    int doca_buf_dec_refcount(long buffer, long earlierCount);

    int doca_pe_create(long[] engine);

    int doca_pe_connect_ctx(long engine, long context);

    byte doca_pe_progress(long engine);

    int doca_pe_destroy(long engine);

    int doca_ctx_start(long context);

    int doca_ctx_stop(long context);

    int doca_task_submit(long task);

    int doca_task_get_status(long task);

    void doca_task_free(long task);
  }

  /** {@code libdoca_dma}. */
  interface Dma extends Library {
    int doca_dma_cap_task_memcpy_is_supported(long info);

    int doca_dma_cap_task_memcpy_get_max_buf_size(long info, long[] size);

    int doca_dma_create(long device, long[] dma);

    int doca_dma_destroy(long dma);

    long doca_dma_as_ctx(long dma);

    int doca_dma_task_memcpy_set_conf(long dma, Completion success, Completion failure, int tasks);

    int doca_dma_task_memcpy_alloc_init(long dma, long from, long to, long taskData, long[] task);

    long doca_dma_task_memcpy_as_task(long task);
  }

  /** {@code libdoca_gpunetio}. */
  interface GpuNetIo extends Library {
    int doca_gpu_create(String address, long[] gpu);

    int doca_gpu_destroy(long gpu);

    int doca_gpu_dmabuf_fd(long gpu, long address, long size, int[] fd);
  }
}
