// The files in which the driver describes the machine. The CPUs' nodes come before the GPUs'.
#pragma once

#include "machine.h"

#include <stdio.h>

unsigned topology_node_count(void);

// Prints the file with this path below the topology's directory, if there is one.
bool topology_print(const char *name, FILE *file);
