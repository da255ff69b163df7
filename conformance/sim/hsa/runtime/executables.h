// Code object readers, executables and their symbols.
#pragma once

#include "base.h"

void executables_stop(void);
