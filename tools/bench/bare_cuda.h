// The cases of cases.c, as a program would write them with NVIDIA's driver API alone.
#pragma once

#include <stdbool.h>

typedef void bare_operation_t(void);

void start_bare_cuda(const char *image_path);
// Returns null for a case that has no such form.
bare_operation_t *find_bare_cuda_case(const char *name);

// Outside these two, the current context is whatever the library left, which may be none.
void enter_bare_cuda(void);
void leave_bare_cuda(void);
void sync_bare_cuda(bool also_second_stream);
