// Running a kernel's host build so that its trap or stray access ends it, and not the process.
#pragma once

#include "contexts.h"

// Must not hold the lock. A signal becomes the context's sticky error, and is returned as that.
CUresult guard_run(context *owner, void (*run)(void *), void *argument);

// Ends the kernels of a failed context, which may be waiting for something that will never happen.
void guard_stop_kernels(const context *failed);
