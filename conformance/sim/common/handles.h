// The set of live objects whose address is their handle, so that a stale one is never followed.
#pragma once

#include "basics.h"

typedef struct handle_set {
  const char *noun;
  void *tree;
} handle_set;

uint64_t handle_add(handle_set *set, void *object);
void handle_remove(handle_set *set, void *object);

// Reports a handle that is not live, and returns null for it.
void *handle_object(handle_set *set, uint64_t handle);
void *handle_any_object(handle_set *set);
