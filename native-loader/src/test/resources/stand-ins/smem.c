/*
 * MemFabric's libmf_smem for tests, between the processes of one host, with the real one's traps:
 * it picks ranks itself unless told not to, needs a URL to listen on, gives the cause of a failure
 * only in its log, serves a rank that has left, blocks for 93 s on a dead peer or a range that leaves
 * a slice, and waits for a thread that logs when the process exits. Ranks find each other through links beside this library.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <libgen.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "gpu.h"

#ifndef RELEASE
#define RELEASE "1.0.0"
#endif
#ifndef RANK_TYPE
#define RANK_TYPE uint16_t
#endif

enum { FAILED = -1, INVALID = -2000, INFO = 1, ERROR = 3, DEVICE = 2, HOST = 3, TO_HOST = 2, FROM_HOST = 3 };

struct config {
  uint32_t timeouts[3];
  bool start_store, store_only, dynamic, unified, auto_ranking;
  RANK_TYPE rank;
  uint32_t flags;
  char url[64];
  char tls[2][1793];
};

struct copy {
  char *from, *to;
  size_t size;
};

static void (*logger)(int, const char *);
static int log_level = ERROR;
static __thread const char *last_error = "";
static struct config config;
static char store[64];
static uint32_t world;
static char *space;
static uint64_t slice;
static int memory_type;
static bool joined;

static void say(int level, const char *message) {
  if (logger != NULL && level >= log_level) {
    logger(level, message);
  }
}

static int fail(const char *cause) {
  say(ERROR, cause);
  last_error = "operation failed";
  return FAILED;
}

#define CALL(work) return gpu_injected(__func__) != 0 ? fail("the stand-in refuses") : (work)

static const char *link_of(const char *url, int rank, char path[4096]) {
  Dl_info self;
  char file[2048];
  dladdr(&world, &self);
  snprintf(file, sizeof file, "%s", self.dli_fname);
  snprintf(path, 4096, "%s/world%s-%d", dirname(file), strrchr(url, ':') + 1, rank);
  return path;
}

int smem_set_extern_logger(void (*function)(int, const char *)) { CALL((logger = function, 0)); }

int smem_set_log_level(int level) { CALL((log_level = level, 0)); }

int smem_init(uint32_t flags) {
  say(INFO, "started, library version: " RELEASE ", a stand-in");
  CALL(flags);
}

const char *smem_get_and_clear_last_err_msg(void) {
  const char *message = last_error;
  last_error = "";
  return message;
}

static void *stop_store(void *unused) {
  say(ERROR, "the store stops");
  return unused;
}

static void await_store(void) {
  pthread_t thread;
  pthread_create(&thread, NULL, stop_store, NULL);
  pthread_join(thread, NULL);
}

int smem_create_config_store(const char *url) {
  char path[4096];
  atexit(await_store);
  CALL(symlink("/", link_of(url, -1, path)));
}

int smem_bm_config_init(struct config *defaults) {
  *defaults = (struct config){{120, 120, 120}, .start_store = true, .unified = true, .auto_ranking = true};
  CALL(0);
}

int smem_bm_init(const char *url, uint32_t size, uint16_t device, const struct config *wanted) {
  char path[4096];
  if (world != 0 || wanted->auto_ranking || !wanted->unified || wanted->rank >= size || device > 7) {
    return fail("invalid configuration, or a second rank in one process");
  }
  if (access(link_of(url, -1, path), F_OK) != 0) {
    return fail("cannot connect to the store");
  }
  config = *wanted;
  snprintf(store, sizeof store, "%s", url);
  CALL((world = size, 0));
}

void smem_bm_uninit(uint32_t flags) { world = flags; }

void *smem_bm_create(uint32_t id, uint32_t members, int operation, uint64_t dram, uint64_t hbm,
                     uint32_t flags) {
  slice = dram + hbm;
  memory_type = hbm > 0 ? DEVICE : HOST;
  if (gpu_injected(__func__) != 0 || config.url[0] == 0 || slice % (2 << 20) != 0 ||
      members != world || operation == 0 || id != 0 || flags != 0) {
    fail("cannot map huge pages");
    return NULL;
  }
  int fd = memfd_create("stand-in-memfabric", MFD_CLOEXEC);
  space = mmap(NULL, slice * world, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (memory_type == HOST) {
    mmap(space + config.rank * slice, slice, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, fd, 0);
  }
  char target[64], path[4096];
  snprintf(target, sizeof target, "/proc/%d/fd/%d", getpid(), fd);
  return ftruncate(fd, slice) == 0 && symlink(target, link_of(store, config.rank, path)) == 0 ? space : NULL;
}

void smem_bm_destroy(void *handle) { munmap(handle, slice * world); }

int smem_bm_join(void *handle, uint32_t flags) { CALL((joined = handle == space, flags)); }

int smem_bm_leave(void *handle, uint32_t flags) { CALL((joined = handle != space, flags)); }

void *smem_bm_ptr_by_mem_type(char *handle, int type, uint16_t rank) {
  return type == memory_type && rank < world ? handle + rank * slice : NULL;
}

int smem_bm_copy(void *handle, struct copy *copy, int direction, uint32_t flags) {
  uint64_t global = (direction == TO_HOST ? copy->from : copy->to) - space;
  if (handle != space || !joined || flags != 0 || copy->size == 0 || global + copy->size > slice * world ||
      (direction != TO_HOST && direction != FROM_HOST)) {
    return INVALID;
  }
  char path[4096];
  int fd = open(link_of(store, global / slice, path), O_RDWR | O_CLOEXEC);
  if (fd < 0 || global % slice + copy->size > slice) {
    sleep(93);
    return fail("the peer did not answer");
  }
  ssize_t moved = direction == TO_HOST ? pread(fd, copy->to, copy->size, global % slice)
                                       : pwrite(fd, copy->from, copy->size, global % slice);
  close(fd);
  if (direction == TO_HOST && gpu_injected("corrupt") != 0) {
    copy->to[0] ^= 1;
  }
  say(ERROR, "input address not register!");
  CALL(moved == (ssize_t)copy->size ? 0 : FAILED);
}
