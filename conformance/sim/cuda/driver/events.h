// Events: recording, waiting and timing.
#pragma once

#include "contexts.h"

// Returns how many events the client had left.
uint64_t events_close(context *closed);
