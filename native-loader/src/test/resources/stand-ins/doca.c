/*
 * DOCA's three libraries in one, on the stand-in GPU, with a card at 0000:17:00.0. DOCA's headers are
 * proprietary, so this follows NVIDIA's API reference. It keeps DOCA's rules: nothing is used
 * before it is started or destroyed while in use, a destination is appended to, and tasks run only in
 * doca_pe_progress.
 */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "gpu.h"

enum { IN_USE = 2, NOT_SUPPORTED = 4, INVALID_VALUE = 6, NO_MEMORY = 7, BAD_STATE = 18 };

#define LONGEST_COPY (256 << 10)

typedef void (*completion)(void *task, uint64_t task_data, uint64_t context_data);

/* Every handle is one of these, and uses up to two others. */
typedef struct object {
  struct object *uses[2];
  size_t users, capacity;
  bool started;
  char *address;
  size_t size, filled;
  completion success, failure;
  struct object *task, *dma;
  int status;
} object;

static char nic[] = "0000:17:00.0";
static char *nics[] = {"0000:03:00.0", nic};

#define CALL(work) return gpu_injected(__func__) ?: (work)

static int use(object *user, int slot, object *used) {
  user->uses[slot] = used;
  used->users++;
  return 0;
}

static int create(object **result, object *first, object *second) {
  *result = calloc(1, sizeof(object));
  gpu_count("docaObjects", 1);
  return (first ? use(*result, 0, first) : 0) ?: (second ? use(*result, 1, second) : 0);
}

static int destroy(object *it) {
  if (it->users > 0) {
    return IN_USE;
  }
  for (int slot = 0; slot < 2; slot++) {
    if (it->uses[slot] != NULL) {
      it->uses[slot]->users--;
    }
  }
  gpu_count("docaObjects", -1);
  return 0;
}

static int start(object *it, bool ready) { return (it->started = ready) ? 0 : BAD_STATE; }

static int set_range(object *map, char *address, size_t size) {
  map->address = address;
  map->size = size;
  return map->started ? BAD_STATE : 0;
}

const char *doca_error_get_name(int error) { return error == 0 ? "DOCA_SUCCESS" : "DOCA_ERROR"; }

int doca_devinfo_create_list(char ***list, uint32_t *count) { CALL((*list = nics, *count = 2, 0)); }

int doca_devinfo_destroy_list(char **list) { CALL(list == nics ? 0 : INVALID_VALUE); }

int doca_devinfo_is_equal_pci_addr(char *info, const char *address, uint8_t *equal) {
  CALL((*equal = strcmp(info, address) == 0, 0));
}

int doca_dma_cap_task_memcpy_is_supported(char *info) { CALL(info == nic ? 0 : NOT_SUPPORTED); }

int doca_dma_cap_task_memcpy_get_max_buf_size(char *info, uint64_t *size) {
  CALL((*size = LONGEST_COPY, info == nic ? 0 : NOT_SUPPORTED));
}

int doca_dev_open(char *info, object **device) {
  CALL(info == NULL ? INVALID_VALUE : create(device, NULL, NULL));
}

int doca_dev_close(object *device) { CALL(destroy(device)); }

int doca_gpu_create(const char *address, object **gpu) {
  CALL(gpu_current == GPU_NONE || strlen(address) != 12 ? INVALID_VALUE : create(gpu, NULL, NULL));
}

int doca_gpu_destroy(object *gpu) { CALL(destroy(gpu)); }

int doca_gpu_dmabuf_fd(object *gpu, void *address, size_t size, int *fd) {
  CALL(gpu == NULL || gpu_bytes((uint64_t)address, size) == NULL ? INVALID_VALUE : (*fd = dup(2), 0));
}

int doca_mmap_create(object **map) { CALL(create(map, NULL, NULL)); }

int doca_mmap_add_dev(object *map, object *device) {
  CALL(map->started ? BAD_STATE : use(map, 0, device));
}

int doca_mmap_set_memrange(object *map, char *address, size_t size) {
  CALL(set_range(map, address, size));
}

int doca_mmap_set_dmabuf_memrange(object *map, int fd, char *address, size_t offset, size_t size) {
  CALL(fd < 0 || offset != 0 ? INVALID_VALUE : set_range(map, address, size));
}

int doca_mmap_start(object *map) { CALL(start(map, map->uses[0] && map->address)); }

int doca_mmap_destroy(object *map) { CALL(destroy(map)); }

int doca_buf_inventory_create(size_t elements, object **inventory) {
  CALL(create(inventory, NULL, NULL) ?: ((*inventory)->capacity = elements, 0));
}

int doca_buf_inventory_start(object *inventory) { CALL(start(inventory, true)); }

int doca_buf_inventory_destroy(object *inventory) { CALL(destroy(inventory)); }

int doca_buf_inventory_buf_get_by_args(object *inventory, object *map, char *address, size_t size,
                                       char *data, size_t data_size, object **buffer) {
  if (!inventory->started || !map->started || data != address || data_size > size ||
      address < map->address || address + size > map->address + map->size) {
    return INVALID_VALUE;
  }
  if (inventory->users == inventory->capacity) {
    return NO_MEMORY;
  }
  CALL(create(buffer, inventory, map) ?: ((*buffer)->filled = data_size, set_range(*buffer, address, size)));
}

int doca_buf_dec_refcount(object *buffer, uint16_t *count) {
  CALL(count != NULL ? INVALID_VALUE : destroy(buffer));
}

int doca_pe_create(object **engine) { CALL(create(engine, NULL, NULL)); }

int doca_pe_destroy(object *engine) { CALL(destroy(engine)); }

int doca_dma_create(object *device, object **dma) { CALL(create(dma, device, NULL)); }

int doca_dma_destroy(object *dma) { CALL(dma->started ? IN_USE : destroy(dma)); }

object *doca_dma_as_ctx(object *dma) { return dma; }

int doca_pe_connect_ctx(object *engine, object *dma) { CALL((engine->dma = dma, use(dma, 1, engine))); }

int doca_dma_task_memcpy_set_conf(object *dma, completion success, completion failure, uint32_t tasks) {
  CALL((dma->success = success, dma->failure = failure, dma->capacity = tasks, dma->started ? BAD_STATE : 0));
}

int doca_ctx_start(object *dma) { CALL(start(dma, dma->uses[1] && dma->success)); }

int doca_ctx_stop(object *dma) { CALL(dma->users > 0 ? IN_USE : (dma->started = false)); }

int doca_dma_task_memcpy_alloc_init(object *dma, object *from, object *to, uint64_t data, object **task) {
  if (!dma->started || dma->users == dma->capacity || data != 0) {
    return BAD_STATE;
  }
  CALL(create(task, from, to) ?: ((*task)->dma = dma, dma->users++, 0));
}

object *doca_dma_task_memcpy_as_task(object *task) { return task; }

int doca_task_submit(object *task) { CALL((task->dma->task = task, 0)); }

int doca_task_get_status(object *task) { return task->status; }

void doca_task_free(object *task) {
  task->dma->users--;
  destroy(task);
}

static char *bytes_of(object *buffer) {
  return gpu_bytes((uint64_t)buffer->address, buffer->size) ?: buffer->address;
}

uint8_t doca_pe_progress(object *engine) {
  object *dma = engine->dma, *task = dma->task;
  if (task == NULL) {
    return 0;
  }
  dma->task = NULL;
  object *from = task->uses[0], *to = task->uses[1];
  bool fits = from->filled <= LONGEST_COPY && from->filled <= to->size - to->filled;
  task->status = gpu_injected("dma") ?: fits ? 0 : INVALID_VALUE;
  if (task->status == 0 && gpu_injected("dmaMisses") == 0) {
    gpu_begin(__func__, false);
    memcpy(bytes_of(to) + to->filled, bytes_of(from), from->filled);
    gpu_end(0);
    gpu_count("bytesByDoca", from->filled);
  }
  (task->status == 0 ? dma->success : dma->failure)(task, 0, 0);
  return 1;
}
