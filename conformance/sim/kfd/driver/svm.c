#include "svm.h"

#include "buffers.h"
#include "host_memory.h"
#include "ranges.h"

// Nothing tells the driver's model when pages are unmapped, so each look-up checks this many.
#define WINDOW_BYTES (2 * MIB)

static range_set granted[MOST_GPUS];

void svm_start(void) { memset(granted, 0, sizeof granted); }

static void grant(range_set *set, range added) {
  for (range *old; (old = range_find(set, added)); free(old)) {
    range_remove(set, old);
    added = (range){smaller(added.begin, old->begin), larger(added.end, old->end)};
  }
  range_add(set, memcpy(new_record(sizeof added), &added, sizeof added));
}

int svm_set_attributes(struct kfd_ioctl_svm_args *arguments) {
  REQUIRE(gpu_settings.has_svm, EPERM);
  // ROCr reads attributes only in order to describe a fault, and does without.
  REQUIRE(arguments->op == KFD_IOCTL_SVM_OP_SET_ATTR, EINVAL);
  range pages = {arguments->start_addr, arguments->start_addr + arguments->size};
  REQUIRE(pages.begin < pages.end && (pages.begin | pages.end) % PAGE_BYTES == 0, EINVAL);
  REQUIRE(host_has_pages(pages.begin, arguments->size), EFAULT);
  REQUIRE(!buffers_overlap(pages.begin, pages.end), EADDRINUSE);
  for (unsigned i = 0; i < arguments->nattr; i++) {
    struct kfd_ioctl_svm_attribute attribute = arguments->attrs[i];
    if (attribute.type == KFD_IOCTL_SVM_ATTR_ACCESS ||
        attribute.type == KFD_IOCTL_SVM_ATTR_ACCESS_IN_PLACE) {
      FIND_GPU(visitor, attribute.value);
      grant(&granted[visitor->index], pages);
    }
  }
  return 0;
}

bool svm_find_mapping(const gpu *gpu, uint64_t address, gfx_mapping *mapping) {
  const range all = {0, UINT64_MAX};
  const range *pages = machine.has_xnack ? &all : range_at(&granted[gpu->index], address);
  REQUIRE(pages, false);
  uint64_t begin = address - address % PAGE_BYTES;
  uint64_t size = smaller(WINDOW_BYTES, pages->end - begin);
  if (buffers_overlap(begin, begin + size) || !host_has_pages(begin, size))
    size = PAGE_BYTES;
  return host_has_pages(begin, 1) && map_in_place(address, (void *)begin, size, true, mapping);
}
