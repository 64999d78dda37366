/*
 * A GPU for tests, behind cuda.c and hip.c. It is at least as strict as a driver: device addresses
 * fault when dereferenced, queued work runs only when something waits for it, and copies need
 * pinned host memory and the right device current. Results are the codes that both vendors share.
 */
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
  GPU_INVALID_VALUE = 1,
  GPU_OUT_OF_MEMORY = 2,
  GPU_NO_DEVICE = 100,
  GPU_INVALID_DEVICE = 101,
  GPU_INVALID_CONTEXT = 201,
  GPU_INVALID_HANDLE = 400,
  GPU_NOT_FOUND = 500,
  GPU_ILLEGAL_ADDRESS = 700,
};

enum gpu_work { GPU_TO_DEVICE, GPU_TO_HOST, GPU_ON_DEVICE, GPU_FILL };

#define GPU_NONE (-1)
#define GPU_BYTES (4ULL << 30)

/* Of the calling thread. */
extern __thread int gpu_current;

/* Every call runs under one lock, and fails if a test has asked for that. */
#define GPU_CALL(needs_context, work)                    \
  do {                                                   \
    int status = gpu_begin(__func__, needs_context);     \
    status = status == 0 ? (int)(work) : status;         \
    gpu_end();                                           \
    return status;                                       \
  } while (0)

int gpu_begin(const char *call, bool needs_context);
void gpu_end(void);
int gpu_injected(const char *call);
void gpu_count(const char *counter, int64_t amount);

int gpu_device_count(int *count);
int gpu_check_device(int device);
int gpu_check_flags(unsigned int flags, unsigned int expected);
int gpu_name(char *name, int length, int device);
int gpu_pci_address(char *address, int length, int device);
int gpu_memory_info(size_t *free_bytes, size_t *total_bytes);

int gpu_allocate(uint64_t *address, size_t size);
int gpu_free(uint64_t address);
int gpu_allocate_pinned(void **address, size_t size);
int gpu_free_pinned(void *address);
int gpu_address_range(uint64_t *base, size_t *size, uint64_t address);
/* The bytes behind a device range, or null. */
char *gpu_bytes(uint64_t address, size_t size);

int gpu_export(char handle[64], uint64_t address);
int gpu_open(uint64_t *address, const char handle[64]);
int gpu_close(uint64_t address);

int gpu_create_stream(void **stream);
int gpu_destroy_stream(void *stream);
int gpu_await_stream(void *stream);
int gpu_await_device(void);
int gpu_create_event(void **event);
int gpu_destroy_event(void *event);
int gpu_record_event(void *event, void *stream);
int gpu_await_event(void *event);
/* For a fill, "from" is the byte. */
int gpu_queue(enum gpu_work work, uint64_t to, uint64_t from, size_t size, void *stream);
