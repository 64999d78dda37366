package io.weft.nativeloader.gpu;

import com.sun.jna.Library;
import com.sun.jna.Memory;
import com.sun.jna.Pointer;
import io.weft.nativeloader.NativeCallException;
import io.weft.nativeloader.OutParameters;
import java.util.OptionalLong;

/** CUDA's virtual memory API, with POSIX file descriptors. */
final class CudaVirtualMemory implements VirtualMemory {
  private static final int PROPERTIES_SIZE = 32;
  private static final int RDMA_OFFSET = 25;

  interface Calls extends Library {
    int CU_MEM_ALLOCATION_TYPE_PINNED = 1;
    int CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR = 1;
    int CU_MEM_LOCATION_TYPE_DEVICE = 1;
    int CU_MEM_ALLOC_GRANULARITY_MINIMUM = 0;
    int CU_MEM_ACCESS_FLAGS_PROT_READ = 1;
    int CU_MEM_ACCESS_FLAGS_PROT_READWRITE = 3;

    int cuMemGetAllocationGranularity(long[] size, Pointer properties, int which);

    int cuMemCreate(long[] handle, long size, Pointer properties, long flags);

    int cuMemRelease(long handle);

    int cuMemExportToShareableHandle(Pointer descriptor, long handle, int type, long flags);

    int cuMemImportFromShareableHandle(long[] handle, long descriptor, int type);

    int cuMemAddressReserve(long[] address, long size, long alignment, long hint, long flags);

    int cuMemAddressFree(long address, long size);

    int cuMemMap(long address, long size, long offset, long handle, long flags);

    int cuMemUnmap(long address, long size);

    int cuMemSetAccess(long address, long size, Pointer access, long count);
  }

  private final Calls calls;
  private final OutParameters out;
  private final int device;
  private final Memory properties = new Memory(PROPERTIES_SIZE);

  /** With {@code forCards}, a network card can be given the memory. */
  CudaVirtualMemory(Calls calls, OutParameters out, int device, boolean forCards) {
    this.calls = calls;
    this.out = out;
    this.device = device;
    int[] head = {
      Calls.CU_MEM_ALLOCATION_TYPE_PINNED,
      Calls.CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR,
      Calls.CU_MEM_LOCATION_TYPE_DEVICE,
      device
    };
    properties.clear();
    properties.write(0, head, 0, head.length);
    properties.setByte(RDMA_OFFSET, (byte) (forCards ? 1 : 0));
  }

  @Override
  public long granularity() {
    return out.aLong(
        "cuMemGetAllocationGranularity",
        size ->
            calls.cuMemGetAllocationGranularity(
                size, properties, Calls.CU_MEM_ALLOC_GRANULARITY_MINIMUM));
  }

  @Override
  public OptionalLong create(long size) {
    return out.aLongUnless(
        Cuda.Calls.CUDA_ERROR_OUT_OF_MEMORY,
        "cuMemCreate",
        handle -> calls.cuMemCreate(handle, size, properties, 0));
  }

  @Override
  public int export(long handle) {
    try (Memory descriptor = new Memory(Integer.BYTES)) {
      out.check(
          "cuMemExportToShareableHandle",
          calls.cuMemExportToShareableHandle(
              descriptor, handle, Calls.CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, 0));
      return descriptor.getInt(0);
    }
  }

  @Override
  public long importFrom(int descriptor) {
    return out.aLong(
        "cuMemImportFromShareableHandle",
        handle ->
            calls.cuMemImportFromShareableHandle(
                handle, descriptor, Calls.CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR));
  }

  @Override
  public void release(long handle) {
    out.check("cuMemRelease", calls.cuMemRelease(handle));
  }

  @Override
  public long map(long handle, long size, boolean writable) {
    long address =
        out.aLong("cuMemAddressReserve", start -> calls.cuMemAddressReserve(start, size, 0, 0, 0));
    int[] fields = {
      Calls.CU_MEM_LOCATION_TYPE_DEVICE,
      device,
      writable ? Calls.CU_MEM_ACCESS_FLAGS_PROT_READWRITE : Calls.CU_MEM_ACCESS_FLAGS_PROT_READ
    };
    try (Memory access = new Memory((long) fields.length * Integer.BYTES)) {
      access.write(0, fields, 0, fields.length);
      out.check("cuMemMap", calls.cuMemMap(address, size, 0, handle, 0));
      out.check("cuMemSetAccess", calls.cuMemSetAccess(address, size, access, 1));
      return address;
    } catch (NativeCallException e) {
      calls.cuMemUnmap(address, size);
      calls.cuMemAddressFree(address, size);
      throw e;
    }
  }

  @Override
  public void unmap(long address, long size) {
    out.check("cuMemUnmap", calls.cuMemUnmap(address, size));
    out.check("cuMemAddressFree", calls.cuMemAddressFree(address, size));
  }
}
