/*
 * Besides calls, tests can make "execute" fail, which breaks the context as a faulting kernel does,
 * and "corrupt", which silently changes what is copied to the host.
 */
#define _GNU_SOURCE
#include "gpu.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define DEVICES 2
#define JUNK_BYTES (16 << 20)

enum kind { OWN = 1, IMPORTED = 2, PINNED = 4, STREAM = 8, EVENT = 16 };

struct work {
  enum gpu_work what;
  uint64_t to, from, size;
  struct work *next;
};

/* Memory is found by its range, and streams and events by their own address. */
struct object {
  enum kind kind;
  int device;
  uint64_t address, size;
  char *bytes;
  int fd;
  struct work *first, *last;
  uint64_t queued, done;
  struct object *stream;
  struct object *next;
};

struct handle {
  pid_t pid;
  int fd;
  ino_t file;
  uint64_t size;
};

__thread int gpu_current = GPU_NONE;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct object *objects;
static uint64_t used[DEVICES];
static int broken;

int gpu_begin(const char *call, bool needs_context) {
  pthread_mutex_lock(&lock);
  int injected = gpu_injected(call);
  if (injected != 0 || !needs_context) {
    return injected;
  }
  return gpu_current == GPU_NONE ? GPU_INVALID_CONTEXT : broken;
}

void gpu_end(void) { pthread_mutex_unlock(&lock); }

static struct object *add(enum kind kind, uint64_t address, uint64_t size) {
  struct object *object = calloc(1, sizeof *object);
  *object = (struct object){.kind = kind, .device = gpu_current, .size = size, .next = objects};
  object->address = address != 0 ? address : (uint64_t)object;
  return objects = object;
}

static struct object *find(int kinds, uint64_t address, uint64_t size) {
  for (struct object *object = objects; object != NULL; object = object->next) {
    if ((object->kind & kinds) && address >= object->address && size <= object->size &&
        address - object->address <= object->size - size) {
      return object;
    }
  }
  return NULL;
}

static struct object *find_start(int kind, uint64_t address) {
  struct object *object = find(kind, address, 1);
  return object != NULL && object->address == address ? object : NULL;
}

/* The struct stays, since events may still point to a stream. */
static void forget(struct object *object) {
  struct object **link = &objects;
  while (*link != object) {
    link = &(*link)->next;
  }
  *link = object->next;
}

int gpu_device_count(int *count) {
  *count = DEVICES;
  return 0;
}

int gpu_check_device(int device) { return device >= 0 && device < DEVICES ? 0 : GPU_INVALID_DEVICE; }

int gpu_check_flags(unsigned int flags, unsigned int expected) {
  return flags == expected ? 0 : GPU_INVALID_VALUE;
}

int gpu_name(char *name, int length, int device) {
  snprintf(name, length, "Stand-in GPU");
  return gpu_check_device(device);
}

/* Ordinals run against the PCIe order, as they may on a real host. */
int gpu_pci_address(char *address, int length, int device) {
  snprintf(address, length, "0000:%02X:00.0", 0xB0 - 0x10 * device);
  return gpu_check_device(device);
}

int gpu_memory_info(size_t *free_bytes, size_t *total_bytes) {
  *free_bytes = GPU_BYTES - used[gpu_current];
  *total_bytes = GPU_BYTES;
  return 0;
}

static struct object *map(enum kind kind, int fd, uint64_t size) {
  void *address = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  struct object *memory = add(kind, (uint64_t)address, size);
  memory->fd = fd;
  memory->bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
  gpu_count(kind == OWN ? "allocations" : "imports", 1);
  return memory;
}

static int unmap(enum kind kind, uint64_t address) {
  struct object *memory = find_start(kind, address);
  if (memory == NULL) {
    return GPU_INVALID_VALUE;
  }
  forget(memory);
  munmap((void *)address, memory->size);
  munmap(memory->bytes, memory->size);
  close(memory->fd);
  used[memory->device] -= kind == OWN ? memory->size : 0;
  gpu_count(kind == OWN ? "allocations" : "imports", -1);
  return 0;
}

int gpu_allocate(uint64_t *address, size_t size) {
  if (size == 0 || size > GPU_BYTES - used[gpu_current]) {
    return size == 0 ? GPU_INVALID_VALUE : GPU_OUT_OF_MEMORY;
  }
  int fd = memfd_create("stand-in-gpu", MFD_CLOEXEC);
  if (ftruncate(fd, size) != 0) {
    return GPU_OUT_OF_MEMORY;
  }
  struct object *memory = map(OWN, fd, size);
  memset(memory->bytes, 0xA5, size < JUNK_BYTES ? size : JUNK_BYTES);
  used[gpu_current] += size;
  *address = memory->address;
  return 0;
}

int gpu_free(uint64_t address) { return unmap(OWN, address); }

int gpu_allocate_pinned(void **address, size_t size) {
  *address = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  add(PINNED, (uint64_t)*address, size)->bytes = *address;
  gpu_count("pinnedAllocations", 1);
  return 0;
}

int gpu_free_pinned(void *address) {
  struct object *memory = find_start(PINNED, (uint64_t)address);
  if (memory == NULL) {
    return GPU_INVALID_VALUE;
  }
  forget(memory);
  return munmap(address, memory->size);
}

int gpu_address_range(uint64_t *base, size_t *size, uint64_t address) {
  struct object *memory = find(OWN | IMPORTED, address, 1);
  if (memory == NULL) {
    return GPU_NOT_FOUND;
  }
  *base = memory->address;
  *size = memory->size;
  return 0;
}

static char *bytes_of(int kinds, uint64_t address, size_t size) {
  struct object *memory = find(kinds, address, size);
  return memory == NULL ? NULL : memory->bytes + (address - memory->address);
}

char *gpu_bytes(uint64_t address, size_t size) { return bytes_of(OWN | IMPORTED, address, size); }

static ino_t file_of(int fd) {
  struct stat status;
  return fstat(fd, &status) == 0 ? status.st_ino : 0;
}

int gpu_export(char handle[64], uint64_t address) {
  struct object *memory = find_start(OWN, address);
  if (memory == NULL) {
    return GPU_INVALID_VALUE;
  }
  memset(handle, 0, 64);
  memcpy(handle, &(struct handle){getpid(), memory->fd, file_of(memory->fd), memory->size},
         sizeof(struct handle));
  return 0;
}

int gpu_open(uint64_t *address, const char bytes[64]) {
  struct handle handle;
  memcpy(&handle, bytes, sizeof handle);
  if (handle.pid == getpid()) {
    return GPU_INVALID_CONTEXT;
  }
  char path[64];
  snprintf(path, sizeof path, "/proc/%d/fd/%d", handle.pid, handle.fd);
  int fd = open(path, O_RDWR | O_CLOEXEC);
  if (fd < 0 || file_of(fd) != handle.file) {
    close(fd);
    return GPU_INVALID_HANDLE;
  }
  *address = map(IMPORTED, fd, handle.size)->address;
  return 0;
}

int gpu_close(uint64_t address) { return unmap(IMPORTED, address); }

static char *target_of(const struct work *work) {
  return bytes_of(work->what == GPU_TO_HOST ? PINNED : OWN | IMPORTED, work->to, work->size);
}

static char *source_of(const struct work *work) {
  return bytes_of(work->what == GPU_TO_DEVICE ? PINNED : OWN | IMPORTED, work->from, work->size);
}

static bool is_in_bounds(const struct work *work) {
  return target_of(work) != NULL && (work->what == GPU_FILL || source_of(work) != NULL);
}

/* Memory that was freed while its copy was queued faults here. */
static int execute(const struct work *work) {
  static const char *const COUNTERS[] = {"bytesToDevice", "bytesToHost", "bytesOnDevice", "bytesFilled"};
  if (gpu_injected("execute") != 0 || !is_in_bounds(work)) {
    return GPU_ILLEGAL_ADDRESS;
  }
  if (work->what == GPU_FILL) {
    memset(target_of(work), (int)work->from, work->size);
  } else {
    memcpy(target_of(work), source_of(work), work->size);
  }
  if (work->what == GPU_TO_HOST && gpu_injected("corrupt") != 0) {
    target_of(work)[work->size - 1] ^= 1;
  }
  gpu_count(COUNTERS[work->what], work->size);
  return 0;
}

static int run_until(struct object *stream, uint64_t position) {
  while (broken == 0 && stream->done < position) {
    struct work *work = stream->first;
    stream->first = work->next;
    stream->done++;
    broken = execute(work);
    free(work);
  }
  return broken;
}

static struct object *handle_of(enum kind kind, void *handle) {
  struct object *object = find_start(kind, (uint64_t)handle);
  return object != NULL && object->device == gpu_current ? object : NULL;
}

int gpu_create_stream(void **stream) {
  *stream = add(STREAM, 0, 1);
  gpu_count("streams", 1);
  return 0;
}

int gpu_await_stream(void *handle) {
  struct object *stream = handle_of(STREAM, handle);
  return stream == NULL ? GPU_INVALID_HANDLE : run_until(stream, stream->queued);
}

int gpu_await_device(void) {
  for (struct object *object = objects; object != NULL; object = object->next) {
    if (object->kind == STREAM && object->device == gpu_current) {
      run_until(object, object->queued);
    }
  }
  return broken;
}

int gpu_destroy_stream(void *stream) {
  int status = gpu_await_stream(stream);
  if (status == 0) {
    forget(stream);
    gpu_count("streams", -1);
  }
  return status;
}

int gpu_create_event(void **event) {
  *event = add(EVENT, 0, 1);
  gpu_count("events", 1);
  return 0;
}

int gpu_destroy_event(void *event) {
  if (handle_of(EVENT, event) == NULL) {
    return GPU_INVALID_HANDLE;
  }
  forget(event);
  gpu_count("events", -1);
  return 0;
}

int gpu_record_event(void *event_handle, void *stream_handle) {
  struct object *event = handle_of(EVENT, event_handle);
  struct object *stream = handle_of(STREAM, stream_handle);
  if (event == NULL || stream == NULL) {
    return GPU_INVALID_HANDLE;
  }
  event->stream = stream;
  event->queued = stream->queued;
  return 0;
}

int gpu_await_event(void *handle) {
  struct object *event = handle_of(EVENT, handle);
  if (event == NULL) {
    return GPU_INVALID_HANDLE;
  }
  return event->stream == NULL ? 0 : run_until(event->stream, event->queued);
}

int gpu_queue(enum gpu_work what, uint64_t to, uint64_t from, size_t size, void *handle) {
  struct object *stream = handle_of(STREAM, handle);
  struct work wanted = {what, to, from, size, NULL};
  if (stream == NULL || size == 0 || !is_in_bounds(&wanted)) {
    return stream == NULL ? GPU_INVALID_HANDLE : GPU_INVALID_VALUE;
  }
  struct work *work = memcpy(malloc(sizeof wanted), &wanted, sizeof wanted);
  *(stream->first == NULL ? &stream->first : &stream->last->next) = work;
  stream->last = work;
  stream->queued++;
  return 0;
}
