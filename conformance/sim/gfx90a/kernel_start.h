// The kernel descriptor, and the registers that it asks a new wave to start with.
#pragma once

#include "wave.h"

typedef struct kernel_descriptor {
  uint32_t group_segment_size;
  uint32_t private_segment_size;
  uint32_t kernarg_size;
  uint32_t reserved;
  int64_t entry_offset;
  uint32_t more_reserved[5];
  uint32_t resources3, resources1, resources2;
  uint16_t code_properties;
  uint16_t kernarg_preload;
  uint32_t last_reserved;
} kernel_descriptor;

_Static_assert(sizeof(kernel_descriptor) == 64, "the descriptor's layout is fixed");

typedef struct group_shape {
  uint32_t id[3];
  uint32_t size[3]; // smaller than the dispatch's at the far edges of the grid
  uint32_t work_items;
  uint32_t waves;
} group_shape;

// Sets the launch's register counts and memory sizes.
void gfx_size_launch(launch *l, const kernel_descriptor *kernel);

void gfx_start_wave(wave *w, const kernel_descriptor *kernel, const group_shape *group,
                    unsigned index);
