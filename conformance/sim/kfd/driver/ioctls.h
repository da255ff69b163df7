// The driver's entry point.
#pragma once

#include "machine.h"

// Takes the lock. Returns 0 or an error number.
int driver_ioctl(unsigned number, void *arguments);
