// Runs one dispatch packet on the interpreter, with the memory and scratch of its GPU.
#pragma once

#include "base.h"
#include "queues.h"

// Asks the event thread for more scratch if the queue has too little, as ROCr does.
bool scratch_is_ready(queue *queue, const packet *packet);

// Called by the queue's leader; the lock is released meanwhile. A trap or fault halts the queue.
// Returns whether this thread still leads.
bool kernel_run(queue *queue, packet *packet);
