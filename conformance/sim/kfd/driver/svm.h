// The process's own memory, which a GPU reaches at the host's addresses.
#pragma once

#include "machine.h"

#include "kernel_run.h"

void svm_start(void);
int svm_set_attributes(struct kfd_ioctl_svm_args *arguments);
bool svm_find_mapping(const gpu *gpu, uint64_t address, gfx_mapping *mapping);
