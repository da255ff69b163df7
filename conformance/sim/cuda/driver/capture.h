// What capturing a graph forbids, on the capturing thread and on the others.
#pragma once

#include "base.h"

// For a call that is unsafe during a capture. One that is refused spoils the capture.
CUresult capture_permits_call(void);
