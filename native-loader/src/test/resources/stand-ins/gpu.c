/* The devices, and the lock round every call. */
#include "gpu.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

__thread int gpu_current = GPU_NONE;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static __thread int last_error;
static int visible[GPU_DEVICES] = {0, 1};
static int visible_count = GPU_DEVICES;

int gpu_begin(const char *call, bool needs_context) {
  pthread_mutex_lock(&lock);
  int injected = gpu_injected(call);
  if (injected != 0 || !needs_context) {
    return injected;
  }
  return gpu_current == GPU_NONE ? GPU_INVALID_CONTEXT : gpu_fault();
}

int gpu_end(int status) {
  last_error = status ?: last_error;
  pthread_mutex_unlock(&lock);
  return status;
}

int gpu_take_error(void) {
  int error = last_error;
  last_error = 0;
  return error;
}

void gpu_see(const char *variable) {
  const char *list = getenv(variable);
  if (list != NULL) {
    int count = sscanf(list, "%d,%d", &visible[0], &visible[1]);
    visible_count = count > 0 ? count : 0;
  }
}

int gpu_physical(int device) { return gpu_check_device(device) ? 0 : visible[device]; }

const char *gpu_counter_of(const char *what, int device) {
  static __thread char name[64];
  snprintf(name, sizeof name, "%s%d", what, gpu_physical(device));
  return name;
}

int gpu_device_count(int *count) { return (*count = visible_count) > 0 ? 0 : GPU_NO_DEVICE; }

int gpu_check_device(int device) { return device >= 0 && device < visible_count ? 0 : GPU_INVALID_DEVICE; }

int gpu_check_flags(unsigned int flags, unsigned int expected) {
  return flags == expected ? 0 : GPU_INVALID_VALUE;
}

int gpu_name(char *name, int length, int device) {
  snprintf(name, length, "Stand-in GPU");
  return gpu_check_device(device);
}

/* Ordinals run against the PCIe order, as they may on a real host. */
int gpu_pci_address(char *address, int length, int device) {
  snprintf(address, length, "0000:%02X:00.0", 0xB0 - 0x10 * gpu_physical(device));
  return gpu_check_device(device);
}
