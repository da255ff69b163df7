// The text that kernels print, which the driver holds until one of a few documented moments.
#pragma once

#include "contexts.h"

// Says whose kernel the calling thread runs.
void printing_set_context(context *owner);

// What a host build calls in place of the C library's function of this name, or null.
void *printing_stand_in(const char *name);

// Writes the context's text to standard output. The model is locked.
void printing_flush(context *owner);
