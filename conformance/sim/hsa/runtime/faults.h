// What happens when a GPU touches memory that it may not.
#pragma once

#include "agents.h"
#include "base.h"

void faults_start(void);

// Stops all of the GPU's queues and engines for as long as the process lasts. The client is told
// only of the first fault, whichever GPU has the next.
void raise_memory_fault(agent *gpu, uint64_t address, const char *description);
bool gpu_has_faulted(const agent *gpu);

// For the calls of ROCr that wait for such a GPU. The lock is released.
_Noreturn void never_return(void);
