// Kernels that hand their arguments back.
#include "types.h"
#include <kernel.h>

// The arguments end at byte 10, and the GPU's hidden ones start at byte 16.
OL_KERNEL(pointer_and_short, (int32_t *, out), (int16_t, value)) {
  out[0] = value;
  out[1] = (int32_t)ol_group_size(0);
}

OL_KERNEL(mixed, (int8_t, tiny), (double, real), (int16_t, small), (record, nested),
          (mixed_values *, out)) {
  out->tiny = tiny;
  out->real = real;
  out->small = small;
  out->nested.tag = nested.tag;
  out->nested.wide = nested.wide;
  out->nested.last = nested.last;
}

OL_KERNEL(by_value, (page, in), (uint32_t *, out)) {
  out[ol_global_id(0)] = in.words[ol_global_id(0)];
}

// NVIDIA GPUs take at most 32,764 bytes of arguments.
#ifndef __NVPTX__
OL_KERNEL(first_and_last, (book, in), (uint32_t *, out)) {
  out[0] = in.words[0];
  out[1] = in.words[BOOK_WORDS - 1];
}
#endif
