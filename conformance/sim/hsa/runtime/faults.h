// What happens when a GPU touches memory that it may not.
#pragma once

#include "agents.h"
#include "base.h"

void faults_start(void);

// Stops all of the GPU's queues and engines until the runtime restarts, then tells the client.
void raise_memory_fault(agent *gpu, uint64_t address, const char *description);
