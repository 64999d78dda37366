/* The stand-in as libcuda. NVIDIA's header checks each definition, and gives it its real name. */
#include <cuda.h>
#include <string.h>

#include "gpu.h"

#define DEEPEST 16

static bool initialised;
static int retained[2];
static __thread int outer[DEEPEST];
static __thread int depth;

static int started(void) { return initialised ? 0 : CUDA_ERROR_NOT_INITIALIZED; }

static int known(CUdevice device) { return started() ?: gpu_check_device(device); }

static int retain(CUcontext *context, CUdevice device) {
  retained[device]++;
  gpu_count("contexts", 1);
  *context = (CUcontext)&retained[device];
  return 0;
}

static int release(CUdevice device) {
  retained[device]--;
  gpu_count("contexts", -1);
  return 0;
}

static int push(CUcontext context) {
  int *count = (int *)context;
  if ((count != &retained[0] && count != &retained[1]) || *count == 0 || depth == DEEPEST) {
    return GPU_INVALID_CONTEXT;
  }
  outer[depth++] = gpu_current;
  gpu_current = count - retained;
  return 0;
}

static int pop(CUcontext *context) {
  if (depth == 0) {
    return GPU_INVALID_CONTEXT;
  }
  *context = (CUcontext)&retained[gpu_current];
  gpu_current = outer[--depth];
  return 0;
}

CUresult cuInit(unsigned int flags) { GPU_CALL(false, (initialised = true, flags != 0)); }

CUresult cuDriverGetVersion(int *version) { GPU_CALL(false, (*version = CUDA_VERSION, 0)); }

CUresult cuGetErrorString(CUresult error, const char **text) {
  *text = error == CUDA_ERROR_NO_DEVICE ? "no device" : "the stand-in refuses";
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int *count) { GPU_CALL(false, started() ?: gpu_device_count(count)); }

CUresult cuDeviceGet(CUdevice *device, int ordinal) {
  GPU_CALL(false, known(*device = ordinal));
}

CUresult cuDeviceGetName(char *name, int length, CUdevice device) {
  GPU_CALL(false, known(device) ?: gpu_name(name, length, device));
}

CUresult cuDeviceGetPCIBusId(char *address, int length, CUdevice device) {
  GPU_CALL(false, known(device) ?: gpu_pci_address(address, length, device));
}

CUresult cuDeviceGetUuid_v2(CUuuid *uuid, CUdevice device) {
  GPU_CALL(false, (memset(uuid, 0x11 * (device + 1), sizeof *uuid), known(device)));
}

CUresult cuDeviceTotalMem(size_t *bytes, CUdevice device) {
  GPU_CALL(false, (*bytes = GPU_BYTES, known(device)));
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
  GPU_CALL(false, known(device) ?: retain(context, device));
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device) {
  GPU_CALL(false, known(device) ?: release(device));
}

CUresult cuCtxPushCurrent(CUcontext context) { GPU_CALL(false, push(context)); }

CUresult cuCtxPopCurrent(CUcontext *context) { GPU_CALL(false, pop(context)); }

CUresult cuCtxSynchronize(void) { GPU_CALL(true, gpu_await_device()); }

CUresult cuMemGetInfo(size_t *free, size_t *total) { GPU_CALL(true, gpu_memory_info(free, total)); }

CUresult cuMemAlloc(CUdeviceptr *address, size_t size) {
  GPU_CALL(true, gpu_allocate((uint64_t *)address, size));
}

CUresult cuMemFree(CUdeviceptr address) { GPU_CALL(true, gpu_free(address)); }

CUresult cuMemHostAlloc(void **address, size_t size, unsigned int flags) {
  GPU_CALL(true, gpu_check_flags(flags, CU_MEMHOSTALLOC_PORTABLE) ?: gpu_allocate_pinned(address, size));
}

CUresult cuMemFreeHost(void *address) { GPU_CALL(true, gpu_free_pinned(address)); }

CUresult cuMemGetAddressRange(CUdeviceptr *base, size_t *size, CUdeviceptr address) {
  GPU_CALL(true, gpu_address_range((uint64_t *)base, size, address));
}

CUresult cuIpcGetMemHandle(CUipcMemHandle *handle, CUdeviceptr address) {
  GPU_CALL(true, gpu_export(handle->reserved, address));
}

CUresult cuIpcOpenMemHandle(CUdeviceptr *address, CUipcMemHandle handle, unsigned int flags) {
  GPU_CALL(true, gpu_check_flags(flags, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS)
                     ?: gpu_open((uint64_t *)address, handle.reserved));
}

CUresult cuIpcCloseMemHandle(CUdeviceptr address) { GPU_CALL(true, gpu_close(address)); }

CUresult cuStreamCreate(CUstream *stream, unsigned int flags) {
  GPU_CALL(true, gpu_check_flags(flags, CU_STREAM_NON_BLOCKING) ?: gpu_create_stream((void **)stream));
}

CUresult cuStreamDestroy(CUstream stream) { GPU_CALL(true, gpu_destroy_stream(stream)); }

CUresult cuStreamSynchronize(CUstream stream) { GPU_CALL(true, gpu_await_stream(stream)); }

CUresult cuEventCreate(CUevent *event, unsigned int flags) {
  GPU_CALL(true, gpu_check_flags(flags, CU_EVENT_DISABLE_TIMING) ?: gpu_create_event((void **)event));
}

CUresult cuEventDestroy(CUevent event) { GPU_CALL(true, gpu_destroy_event(event)); }

CUresult cuEventRecord(CUevent event, CUstream stream) {
  GPU_CALL(true, gpu_record_event(event, stream));
}

CUresult cuEventSynchronize(CUevent event) { GPU_CALL(true, gpu_await_event(event)); }

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void *from, size_t size, CUstream stream) {
  GPU_CALL(true, gpu_queue(GPU_TO_DEVICE, to, (uint64_t)from, size, stream));
}

CUresult cuMemcpyDtoHAsync(void *to, CUdeviceptr from, size_t size, CUstream stream) {
  GPU_CALL(true, gpu_queue(GPU_TO_HOST, (uint64_t)to, from, size, stream));
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream) {
  GPU_CALL(true, gpu_queue(GPU_ON_DEVICE, to, from, size, stream));
}

CUresult cuMemsetD8Async(CUdeviceptr address, unsigned char value, size_t size, CUstream stream) {
  GPU_CALL(true, gpu_queue(GPU_FILL, address, value, size, stream));
}
