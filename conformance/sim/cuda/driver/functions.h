// A function's attributes, and how many of its blocks a GPU can hold.
#pragma once

#include "modules.h"

// The largest block that the kernel's registers allow, whatever bound it declares.
uint32_t function_register_limit(const function *of);
// How many blocks one multiprocessor runs at a time.
uint32_t function_resident_blocks(const function *of, uint32_t threads, uint64_t dynamic_bytes);
