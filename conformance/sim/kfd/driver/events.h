// The driver's events, through which a GPU wakes the host.
#pragma once

#include "machine.h"

void events_start(void);

int event_create(struct kfd_ioctl_create_event_args *arguments);
int event_destroy(struct kfd_ioctl_destroy_event_args *arguments);
int event_set(struct kfd_ioctl_set_event_args *arguments);
int event_reset(struct kfd_ioctl_reset_event_args *arguments);
// The lock is released meanwhile.
int events_wait(struct kfd_ioctl_wait_events_args *arguments);

// Ignores an id that is not in use, as an interrupt that comes late would be.
void event_raise(uint32_t id);
void events_raise_memory_fault(const gpu *gpu, uint64_t address, bool is_read_only);
