// The set of live objects whose address is their handle, so that a stale one is never followed.
#pragma once

#include "base.h"

typedef enum {
  HANDLE_QUEUE,
  HANDLE_READER,
  HANDLE_EXECUTABLE,
  HANDLE_SYMBOL,
  HANDLE_KINDS
} handle_kind;

uint64_t handle_add(handle_kind kind, void *object);
void handle_remove(handle_kind kind, void *object);

// Reports a handle that is not live, and returns null for it.
void *handle_object(handle_kind kind, uint64_t handle);
void *handle_any_object(handle_kind kind);
