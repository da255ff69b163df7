#include "buffers.h"

#include "handles.h"
#include "host_memory.h"
#include "ranges.h"
#include "sdma.h"
#include "svm.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

// ROCr cuts small allocations from blocks of this size.
#define JUNK_BYTES (2 * MIB)

typedef struct buffer {
  range range;
  unsigned char *bytes;
  uint32_t flags;
  gpu *owner;
  uint64_t file_offset; // 0 unless the CPU can map it
  uint32_t visitors;    // a bit for each GPU that has it mapped
} buffer;

static handle_set handles;
static range_set buffers;
static uint64_t next_file_offset;
static chance junk_chance;

#define IS(buffer, kind) ((buffer)->flags & KFD_IOC_ALLOC_MEM_FLAGS_##kind)
#define FIND_BUFFER(name, handle)                                                                  \
  buffer *name = handle_object(&handles, handle);                                                  \
  REQUIRE(name, EINVAL)

void buffers_start(void) {
  handles = (handle_set){.noun = "buffer"};
  buffers = (range_set){0};
  next_file_offset = DOORBELL_OFFSET(MOST_GPUS);
  junk_chance = chance_for("junk", 0);
}

static void *map(int flags, int file, uint64_t offset, uint64_t size) {
  void *bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, flags | MAP_NORESERVE, file, offset);
  REQUIRE(bytes != MAP_FAILED, NULL);
  madvise(bytes, size, MADV_DONTFORK);
  return bytes;
}

void *view_of_file(uint64_t offset, uint64_t size) {
  return map(MAP_SHARED, machine.file, offset, size);
}

// Has the kernel add 0 to a word.
static bool is_writable(uint64_t address) {
  uint32_t nobody = 0;
  return syscall(SYS_futex, &nobody, FUTEX_WAKE_OP_PRIVATE, 0, NULL, address,
                 FUTEX_OP(FUTEX_OP_ADD, 0, FUTEX_OP_CMP_EQ, 0)) >= 0;
}

static int give_bytes(buffer *buffer, uint64_t size, uint64_t host_address) {
  if (IS(buffer, USERPTR)) {
    buffer->bytes = (unsigned char *)host_address;
    REQUIRE(host_has_pages(host_address, size), EFAULT);
    bool may_write = is_writable(host_address) && is_writable(host_address + size - PAGE_BYTES);
    return may_write || !IS(buffer, WRITABLE) ? 0 : EFAULT;
  }
  REQUIRE(!IS(buffer, VRAM) || size <= settings.gpu_memory_bytes - buffer->owner->used_bytes,
          ENOMEM);
  if (IS(buffer, DOORBELL)) {
    buffer->bytes = view_of_file(DOORBELL_OFFSET(buffer->owner->index), size);
  } else if (IS(buffer, VRAM) && !IS(buffer, PUBLIC)) {
    // Unlike the file, this costs nothing where it is only read.
    buffer->bytes = map(MAP_PRIVATE | MAP_ANONYMOUS, -1, 0, size);
  } else {
    buffer->file_offset = next_file_offset;
    buffer->bytes = view_of_file(next_file_offset, size);
    next_file_offset += size;
  }
  REQUIRE(buffer->bytes, ENOMEM);
  if (IS(buffer, VRAM)) {
    buffer->owner->used_bytes += size;
    if (settings.execute)
      memset(buffer->bytes, 0x80 | chance_below(&junk_chance, 0x7f), smaller(size, JUNK_BYTES));
  }
  return 0;
}

int buffer_allocate(struct kfd_ioctl_alloc_memory_of_gpu_args *arguments) {
  FIND_GPU(owner, arguments->gpu_id);
  uint64_t size = round_up(arguments->size, PAGE_BYTES);
  range range = {arguments->va_addr, arguments->va_addr + size};
  REQUIRE(range.begin < range.end, EINVAL);
  REQUIRE(!range_find(&buffers, range), EADDRINUSE);
  buffer fields = {.range = range, .flags = arguments->flags, .owner = owner};
  int error = give_bytes(&fields, size, arguments->mmap_offset);
  REQUIRE(!error, error);

  buffer *created = memcpy(new_record(sizeof fields), &fields, sizeof fields);
  range_add(&buffers, &created->range);
  arguments->handle = handle_add(&handles, created);
  arguments->mmap_offset = created->file_offset;
  counters.allocations++;
  counters.live_allocations++;
  counters.live_bytes += size;
  return 0;
}

int buffer_free(struct kfd_ioctl_free_memory_of_gpu_args *arguments) {
  FIND_BUFFER(freed, arguments->handle);
  REQUIRE(!freed->visitors, EBUSY);
  uint64_t size = freed->range.end - freed->range.begin;
  if (!IS(freed, USERPTR))
    munmap(freed->bytes, size);
  if (freed->file_offset)
    fallocate(machine.file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, freed->file_offset, size);
  if (IS(freed, VRAM))
    freed->owner->used_bytes -= size;
  counters.live_allocations--;
  counters.live_bytes -= size;
  range_remove(&buffers, &freed->range);
  handle_remove(&handles, freed);
  free(freed);
  return 0;
}

int buffer_map(struct kfd_ioctl_map_memory_to_gpu_args *arguments) {
  FIND_BUFFER(mapped, arguments->handle);
  const uint32_t *ids = (const uint32_t *)arguments->device_ids_array_ptr;
  for (; arguments->n_success < arguments->n_devices; arguments->n_success++) {
    FIND_GPU(visitor, ids[arguments->n_success]);
    REQUIRE(!IS(mapped, VRAM) || visitor == mapped->owner || settings.peer_access, EINVAL);
    mapped->visitors |= 1u << visitor->index;
  }
  return 0;
}

int buffer_unmap(struct kfd_ioctl_unmap_memory_from_gpu_args *arguments) {
  FIND_BUFFER(unmapped, arguments->handle);
  const uint32_t *ids = (const uint32_t *)arguments->device_ids_array_ptr;
  for (; arguments->n_success < arguments->n_devices; arguments->n_success++) {
    FIND_GPU(visitor, ids[arguments->n_success]);
    unmapped->visitors &= ~(1u << visitor->index);
  }
  // Like a flush of the GPUs' TLBs: whatever still uses the buffer will fault.
  kernels_forget_mappings();
  sdma_await_moves();
  return 0;
}

void *buffer_bytes(uint64_t handle) {
  const buffer *found = handle_object(&handles, handle);
  return found ? found->bytes : NULL;
}

bool buffers_overlap(uint64_t begin, uint64_t end) {
  return range_find(&buffers, (range){begin, end});
}

bool gpu_find_mapping(const gpu *gpu, uint64_t address, gfx_mapping *mapping) {
  const buffer *found = (const buffer *)range_at(&buffers, address);
  if (!found)
    return svm_find_mapping(gpu, address, mapping);
  *mapping = (gfx_mapping){found->range.begin, found->range.end, found->bytes, IS(found, WRITABLE)};
  return found->visitors >> gpu->index & 1;
}
