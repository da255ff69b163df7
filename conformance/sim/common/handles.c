#include "handles.h"

#include "report.h"

#include <search.h>

static int compare_addresses(const void *a, const void *b) {
  return ((uintptr_t)a > (uintptr_t)b) - ((uintptr_t)a < (uintptr_t)b);
}

uint64_t handle_add(handle_set *set, void *object) {
  if (!tsearch(object, &set->tree, compare_addresses))
    fatal("the host has no memory left for a handle");
  return (uintptr_t)object;
}

void handle_remove(handle_set *set, void *object) {
  tdelete(object, &set->tree, compare_addresses);
}

void *handle_object(handle_set *set, uint64_t handle) {
  if (tfind((void *)handle, &set->tree, compare_addresses))
    return (void *)handle;
  broken_rule("%#" PRIx64 " is not a live %s", handle, set->noun);
  return NULL;
}

// The first member of a tree node is its key.
void *handle_any_object(handle_set *set) { return set->tree ? *(void **)set->tree : NULL; }
