// One end of a copy, and the moving of its bytes.
#pragma once

#include "allocations.h"
#include "base.h"

typedef struct buffer {
  uint64_t address;
  unsigned char *bytes; // null if it cannot be reached
  allocation *memory;   // in use until buffer_close; null for pageable memory
} buffer;

// Opens a range for the agent that does the copy, or reports why that agent cannot reach it.
// A null agent stands for ROCr's blocking calls, which arrange their own access.
buffer buffer_open(const agent *copier, const void *pointer, uint64_t size);
void buffer_close(buffer *buffer);

void move_bytes_outside_lock(const buffer *to, const buffer *from, uint64_t size);
