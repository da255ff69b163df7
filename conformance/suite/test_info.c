// The rules that every pair of olGet*Info and olGet*InfoSize follows.
#include "fixture.h"

typedef struct queries {
  ol_result_t (*value)(void *object, int property, size_t size, void *out);
  ol_result_t (*size)(void *object, int property, size_t *out);
} queries;

#define QUERIES(kind)                                                                              \
  static ol_result_t value_of_##kind(void *object, int property, size_t size, void *out) {         \
    return olGet##kind##Info(object, property, size, out);                                         \
  }                                                                                                \
  static ol_result_t size_of_##kind(void *object, int property, size_t *out) {                     \
    return olGet##kind##InfoSize(object, property, out);                                           \
  }                                                                                                \
  static const queries kind = {value_of_##kind, size_of_##kind}

QUERIES(Platform);
QUERIES(Device);
QUERIES(Queue);
QUERIES(Event);
QUERIES(Mem);
QUERIES(Symbol);

enum { TEXT = 0, UNWRITTEN = 0x5a };

static void check_property(queries ask, void *object, int property, size_t expected) {
  note("property %d", property);
  char buffer[512], blank[512];
  memset(blank, UNWRITTEN, sizeof blank);
  size_t size;
  OK(ask.size(object, property, &size));
  COMPARE(size, <, sizeof buffer);

  memset(buffer, UNWRITTEN, sizeof buffer);
  REFUSED(INVALID_SIZE, ask.value(object, property, size - 1, buffer));
  SAME_BYTES(buffer, blank, sizeof buffer);
  OK(ask.value(object, property, size, buffer));
  SAME_BYTES(buffer + size, blank, sizeof buffer - size);
  EQUAL(size, expected == TEXT ? strnlen(buffer, size) + 1 : expected);

  OK(ask.value(object, property, sizeof blank, blank));
  SAME_BYTES(blank, buffer, size);
}

// `sizes` has an entry for each property, so `count` is the first unknown one.
static void check_properties(queries ask, void *object, const size_t *sizes, int count) {
  for (int property = 0; property < count; property++)
    check_property(ask, object, property, sizes[property]);

  size_t out = 77;
  const int unknown[] = {count, 0x7fffffff, -1};
  for (size_t i = 0; i < LENGTH(unknown); i++) {
    note("property %d", unknown[i]);
    REFUSED(INVALID_ENUMERATION, ask.value(object, unknown[i], 1, &out));
    REFUSED(INVALID_ENUMERATION, ask.size(object, unknown[i], &out));
  }
  EQUAL(out, 77);

  REFUSED(INVALID_SIZE, ask.value(NULL, count, 0, NULL), "validation failure: PropSize == 0");
  REFUSED(INVALID_NULL_POINTER, ask.value(object, count, 1, NULL), "NULL == PropValue");
  REFUSED(INVALID_NULL_POINTER, ask.size(object, count, NULL), "NULL == PropSizeRet");
  if (ask.value == Mem.value) {
    REFUSED(INVALID_NULL_POINTER, ask.value(NULL, count, 1, NULL), "NULL == Ptr");
    REFUSED(INVALID_NULL_POINTER, ask.size(NULL, count, NULL), "NULL == Ptr");
  } else {
    REFUSED(INVALID_NULL_HANDLE, ask.value(NULL, count, 1, NULL));
    REFUSED(INVALID_NULL_HANDLE, ask.size(NULL, count, NULL));
  }
}

TEST(info, platform) {
  const size_t sizes[OL_PLATFORM_INFO_LAST] = {TEXT, TEXT, TEXT, 4};
  check_properties(Platform, platform_of(device), sizes, LENGTH(sizes));
}

TEST(info, device) {
  const size_t sizes[OL_DEVICE_INFO_LAST] = {
      [OL_DEVICE_INFO_TYPE] = 4,
      [OL_DEVICE_INFO_PLATFORM] = 8,
      [OL_DEVICE_INFO_NAME... OL_DEVICE_INFO_DRIVER_VERSION] = TEXT,
      [OL_DEVICE_INFO_MAX_WORK_GROUP_SIZE] = 4,
      [OL_DEVICE_INFO_MAX_WORK_GROUP_SIZE_PER_DIMENSION] = 12,
      [OL_DEVICE_INFO_MAX_WORK_SIZE] = 4,
      [OL_DEVICE_INFO_MAX_WORK_SIZE_PER_DIMENSION] = 12,
      [OL_DEVICE_INFO_VENDOR_ID... OL_DEVICE_INFO_ADDRESS_BITS] = 4,
      [OL_DEVICE_INFO_MAX_MEM_ALLOC_SIZE... OL_DEVICE_INFO_WORK_GROUP_LOCAL_MEM_SIZE] = 8,
      [OL_DEVICE_INFO_SINGLE_FP_CONFIG... OL_DEVICE_INFO_NATIVE_VECTOR_WIDTH_HALF] = 4,
#if OL_ABI >= 23
      [OL_DEVICE_INFO_SINGLE_FP_SUPPORT... OL_DEVICE_INFO_COOPERATIVE_LAUNCH_SUPPORT] = 1,
#endif
  };
  check_properties(Device, device, sizes, LENGTH(sizes));
}

TEST(info, queue) {
  const size_t sizes[OL_QUEUE_INFO_LAST] = {8, 1};
  check_properties(Queue, queue, sizes, LENGTH(sizes));
}

TEST(info, event) {
  const size_t sizes[OL_EVENT_INFO_LAST] = {8, 1};
  ol_event_handle_t event = new_event(queue);
  OK(olSyncEvent(event));
  check_properties(Event, event, sizes, LENGTH(sizes));
  OK(olDestroyEvent(event));
}

TEST(info, memory) {
  const size_t sizes[OL_MEM_INFO_LAST] = {8, 8, 8, 4};
  check_properties(Mem, device_memory(64), sizes, LENGTH(sizes));
  size_t out;
  REFUSED(NOT_FOUND, olGetMemInfo(&out, OL_MEM_INFO_LAST, 1, &out));
  REFUSED(NOT_FOUND, olGetMemInfoSize(&out, OL_MEM_INFO_LAST, &out));
}

TEST(info, symbol) {
  const size_t sizes[OL_SYMBOL_INFO_LAST] = {4, 8, 8};
  check_properties(Symbol, global_in(load("globals"), "total"), sizes, LENGTH(sizes));
}
