// The process's own memory, as a GPU meets it.
#pragma once

#include "basics.h"

// Whether the process has ordinary memory there, which a GPU reaches only with xnack on.
bool host_has_pages(uint64_t address, uint64_t size);

// Like memmove, but a huge copy leaves untouched pages untouched, so gigabytes cost no memory.
void move_bytes(unsigned char *to, const unsigned char *from, uint64_t size);
