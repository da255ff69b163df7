#include "handles.h"

#include "report.h"

#include <search.h>

static void *trees[HANDLE_KINDS];

static int compare_addresses(const void *a, const void *b) {
  return ((uintptr_t)a > (uintptr_t)b) - ((uintptr_t)a < (uintptr_t)b);
}

uint64_t handle_add(handle_kind kind, void *object) {
  if (!tsearch(object, &trees[kind], compare_addresses))
    fatal("the host has no memory left for a handle");
  return (uintptr_t)object;
}

void handle_remove(handle_kind kind, void *object) {
  tdelete(object, &trees[kind], compare_addresses);
}

void *handle_object(handle_kind kind, uint64_t handle) {
  static const char *const names[] = {"queue", "code object or reader", "executable", "symbol"};
  if (tfind((void *)handle, &trees[kind], compare_addresses))
    return (void *)handle;
  broken_rule("%#" PRIx64 " is not a live %s", handle, names[kind]);
  return NULL;
}

// The first member of a tree node is its key.
void *handle_any_object(handle_kind kind) { return trees[kind] ? *(void **)trees[kind] : NULL; }
