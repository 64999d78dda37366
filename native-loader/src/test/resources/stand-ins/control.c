/* What tests see of a stand-in: counters, and calls that fail. STAND_IN_FAIL=call:code presets one. */
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

struct entry {
  char name[64];
  int64_t value;
};

static struct entry counters[64], failures[64];
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static int64_t update(struct entry *entry, const char *name, int keep, int64_t amount) {
  pthread_mutex_lock(&lock);
  while (entry->name[0] != 0 && strcmp(entry->name, name) != 0) {
    entry++;
  }
  if (amount != 0) {
    strncpy(entry->name, name, sizeof entry->name - 1);
  }
  int64_t value = entry->value = entry->value * keep + amount;
  pthread_mutex_unlock(&lock);
  return value;
}

/* From now on; a code of zero ends that. */
void stand_in_fail(const char *call, int code) { update(failures, call, 0, code); }

int64_t stand_in_counter(const char *name) { return update(counters, name, 1, 0); }

int gpu_injected(const char *call) { return (int)update(failures, call, 1, 0); }

void gpu_count(const char *counter, int64_t amount) { update(counters, counter, 1, amount); }

__attribute__((constructor)) static void preset(void) {
  const char *wanted = getenv("STAND_IN_FAIL");
  const char *colon = wanted == NULL ? NULL : strchr(wanted, ':');
  if (colon != NULL) {
    stand_in_fail(strndup(wanted, colon - wanted), atoi(colon + 1));
  }
}
