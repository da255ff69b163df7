// Asynchronous copies. Each engine of a GPU is a FIFO that waits in place.
#pragma once

#include "agents.h"
#include "base.h"

void copy_engines_start(void);
void copy_engines_stop(void);

// Abandons the copies of a GPU that has faulted.
void copy_engines_halt(const agent *gpu);

// Freezing an executable sends its code through the internal queue, and waits for that.
void copy_engines_upload_code(const agent *gpu);
