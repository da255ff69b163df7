// The order of each function's checks. A call is wrong in every way that is checked later.
#include "fixture.h"

#define NULL_HANDLE(call, name)                                                                    \
  REFUSED(INVALID_NULL_HANDLE, call, "validation failure: NULL == " name)
#define NULL_POINTER(call, name)                                                                   \
  REFUSED(INVALID_NULL_POINTER, call, "validation failure: NULL == " name)

#define REFUSE_BOTH(function, ...)                                                                 \
  REFUSED(UNINITIALIZED, function(__VA_ARGS__));                                                   \
  REFUSED(UNINITIALIZED, function##WithCodeLoc(__VA_ARGS__, NULL))

static void check_every_call_is_refused(void) {
  REFUSED(UNINITIALIZED, olShutDown());
  REFUSED(UNINITIALIZED, olShutDownWithCodeLoc(NULL));
  REFUSE_BOTH(olCalculateOptimalOccupancy, NULL, NULL, 0, NULL);
  REFUSE_BOTH(olCreateProgram, NULL, NULL, 0, NULL);
  REFUSE_BOTH(olCreateQueue, NULL, NULL);
  REFUSE_BOTH(olDestroyEvent, NULL);
  REFUSE_BOTH(olDestroyProgram, NULL);
  REFUSE_BOTH(olDestroyQueue, NULL);
#define REFUSE_QUERIES(kind)                                                                       \
  REFUSE_BOTH(olGet##kind##Info, NULL, 0, 0, NULL);                                                \
  REFUSE_BOTH(olGet##kind##InfoSize, NULL, 0, NULL)
  REFUSE_QUERIES(Device);
  REFUSE_QUERIES(Event);
  REFUSE_QUERIES(Mem);
  REFUSE_QUERIES(Platform);
  REFUSE_QUERIES(Queue);
  REFUSE_QUERIES(Symbol);
  REFUSE_BOTH(olGetSymbol, NULL, NULL, 0, NULL);
  REFUSE_BOTH(olIsValidBinary, NULL, NULL, 0, NULL);
  REFUSE_BOTH(olIterateDevices, NULL, NULL);
  REFUSE_BOTH(olLaunchHostFunction, NULL, NULL, NULL);
  REFUSE_BOTH(olMemAlloc, NULL, 0, 0, NULL);
  REFUSE_BOTH(olMemFill, NULL, NULL, 0, NULL, 0);
  REFUSE_BOTH(olMemFree, NULL);
  REFUSE_BOTH(olMemRegister, NULL, NULL, 0, 0, NULL);
  REFUSE_BOTH(olMemcpy, NULL, NULL, NULL, NULL, NULL, 0);
  REFUSE_BOTH(olSyncEvent, NULL);
  REFUSE_BOTH(olSyncQueue, NULL);
  REFUSE_BOTH(olWaitEvents, NULL, NULL, 0);
#if OL_ABI == 22
  REFUSE_BOTH(olCreateEvent, NULL, NULL);
  REFUSE_BOTH(olLaunchKernel, NULL, NULL, NULL, NULL, 1, NULL);
  REFUSE_BOTH(olMemUnregister, NULL, NULL);
#else
  REFUSE_BOTH(olCreateEvent, NULL, 0, NULL);
  REFUSE_BOTH(olLaunchKernel, NULL, NULL, NULL, NULL, NULL, 1, NULL, NULL);
  REFUSE_BOTH(olMemUnregister, NULL, NULL, 0);
  REFUSE_BOTH(olGetEventElapsedTime, NULL, NULL, NULL);
  REFUSE_BOTH(olGetKernelMaxCooperativeGroupCount, NULL, NULL, NULL, NULL);
  REFUSE_BOTH(olMemAllocAligned, NULL, 0, 0, 0, NULL);
  REFUSE_BOTH(olMemPrefetch, NULL, 1, NULL, NULL, 0);
  REFUSE_BOTH(olPlatformRegisterRPCCallback, NULL, NULL);
  REFUSE_BOTH(olQueryQueue, NULL, NULL);
#endif
}

TEST(checks, nothing_works_before_init_or_after_shutdown, .bare = true) {
  check_every_call_is_refused();
  set_up();
  tear_down();
  check_every_call_is_refused();
}

TEST(checks, code_location_twins_act_alike) {
  ol_code_location_t here = {"a_function", "a_file.c", 12, 34};
  CHECK(olMemFreeWithCodeLoc(NULL, &here) == olMemFree(NULL));
  void *memory;
  OK(olMemAllocWithCodeLoc(device, OL_ALLOC_TYPE_DEVICE, 64, &memory, &here));
  EQUAL(INFO(Mem, size_t, memory, OL_MEM_INFO_SIZE), 64);
  OK(olMemFreeWithCodeLoc(memory, NULL));
}

TEST(checks, devices_queues_and_events) {
  NULL_POINTER(olIterateDevices(NULL, NULL), "Callback");
  NULL_HANDLE(olCreateQueue(NULL, NULL), "Device");
  NULL_POINTER(olCreateQueue(device, NULL), "Queue");
  NULL_HANDLE(olDestroyQueue(NULL), "Queue");
  NULL_HANDLE(olSyncQueue(NULL), "Queue");
  NULL_HANDLE(olLaunchHostFunction(NULL, NULL, NULL), "Queue");
  NULL_POINTER(olLaunchHostFunction(queue, NULL, NULL), "Callback");
  NULL_HANDLE(create_event(NULL, NULL), "Queue");
  NULL_POINTER(create_event(queue, NULL), "Event");
  NULL_HANDLE(olDestroyEvent(NULL), "Event");
  NULL_HANDLE(olSyncEvent(NULL), "Event");
  NULL_HANDLE(olWaitEvents(NULL, NULL, 0), "Queue");
  NULL_POINTER(olWaitEvents(queue, NULL, 0), "Events");
  ol_event_handle_t events[] = {new_event(queue), NULL};
  REFUSED(INVALID_NULL_HANDLE, olWaitEvents(queue, events, 2));
#if OL_ABI >= 23
  NULL_HANDLE(olQueryQueue(NULL, NULL), "Queue");
  NULL_HANDLE(olGetEventElapsedTime(NULL, NULL, NULL), "StartEvent");
  NULL_HANDLE(olGetEventElapsedTime(events[0], NULL, NULL), "EndEvent");
  NULL_POINTER(olGetEventElapsedTime(events[0], events[0], NULL), "ElapsedTime");
  NULL_HANDLE(olPlatformRegisterRPCCallback(NULL, NULL), "Platform");
  NULL_POINTER(olPlatformRegisterRPCCallback(platform_of(device), NULL), "Callback");
#endif
  finish_event(events[0]);
}

TEST(checks, memory) {
  char bytes[8];
  REFUSED(INVALID_SIZE, olMemAlloc(NULL, 9, 0, NULL), "validation failure: Size == 0");
  NULL_HANDLE(olMemAlloc(NULL, 9, 1, NULL), "Device");
  NULL_POINTER(olMemAlloc(device, 9, 1, NULL), "AllocationOut");
  NULL_POINTER(olMemFree(NULL), "Address");

  NULL_HANDLE(olMemcpy(NULL, NULL, NULL, NULL, NULL, 0), "DstDevice");
  NULL_HANDLE(olMemcpy(NULL, NULL, host, NULL, NULL, 0), "SrcDevice");
  NULL_POINTER(olMemcpy(NULL, NULL, host, NULL, host, 0), "DstPtr");
  NULL_POINTER(olMemcpy(NULL, bytes, host, NULL, host, 0), "SrcPtr");

  REFUSED(INVALID_SIZE, olMemFill(NULL, NULL, 2, NULL, 3), "validation failure: ");
  NULL_POINTER(olMemFill(queue, NULL, 2, NULL, 4), "Ptr");
  NULL_POINTER(olMemFill(queue, bytes, 2, NULL, 4), "PatternPtr");

  REFUSED(INVALID_SIZE, lock(NULL, NULL, 0, NULL), "validation failure: Size == 0");
  NULL_HANDLE(lock(NULL, NULL, 1, NULL), "Device");
  NULL_POINTER(lock(device, NULL, 1, NULL), "Ptr");
  NULL_POINTER(lock(device, bytes, 1, NULL), "PinnedPtr");
  NULL_HANDLE(unlock(NULL, NULL), "Device");
  NULL_POINTER(unlock(device, NULL), "Ptr");

#if OL_ABI >= 23
  REFUSED(INVALID_SIZE, olMemAllocAligned(NULL, 9, 0, 0, NULL), "validation failure: Size == 0");
  REFUSED(INVALID_ARGUMENT, olMemAllocAligned(NULL, 9, 1, 0, NULL), "Alignment");
  REFUSED(INVALID_ARGUMENT, olMemAllocAligned(NULL, 9, 1, 48, NULL), "Alignment");
  NULL_HANDLE(olMemAllocAligned(NULL, 9, 1, 64, NULL), "Device");
  NULL_POINTER(olMemAllocAligned(device, 9, 1, 64, NULL), "AllocationOut");

  REFUSED(INVALID_NULL_POINTER, olMemPrefetch(NULL, 1, NULL, &(size_t){1}, 4), "Mems");
  REFUSED(INVALID_NULL_POINTER, olMemPrefetch(NULL, 1, &(const void *){bytes}, NULL, 4), "Sizes");
  REFUSED(INVALID_ENUMERATION, olMemPrefetch(NULL, 0, NULL, NULL, 4));
  NULL_HANDLE(olMemPrefetch(NULL, 0, NULL, NULL, 0), "Queue");
#endif
}

TEST(checks, programs) {
  ol_program_handle_t program = load("globals");
  NULL_HANDLE(olCreateProgram(NULL, NULL, 0, NULL), "Device");
  NULL_POINTER(olCreateProgram(device, NULL, 0, NULL), "ProgData");
  NULL_POINTER(olCreateProgram(device, "", 0, NULL), "Program");
  NULL_HANDLE(olIsValidBinary(NULL, NULL, 0, NULL), "Device");
  NULL_POINTER(olIsValidBinary(device, NULL, 0, NULL), "ProgData");
  NULL_POINTER(olIsValidBinary(device, "", 0, NULL), "Valid");
  NULL_HANDLE(olDestroyProgram(NULL), "Program");
  NULL_HANDLE(olGetSymbol(NULL, NULL, 9, NULL), "Program");
  NULL_POINTER(olGetSymbol(program, NULL, 9, NULL), "Name");
  NULL_POINTER(olGetSymbol(program, "absent", 9, NULL), "Symbol");
  ol_symbol_handle_t symbol = NULL;
  REFUSED(INVALID_ENUMERATION, olGetSymbol(program, "absent", OL_SYMBOL_KIND_LAST, &symbol));
  CHECK(!symbol);
}

TEST(checks, launches) {
  ol_symbol_handle_t variable = global_in(load("globals"), "total");
#if OL_ABI == 22
  REFUSED(INVALID_ARGUMENT, olLaunchKernel(NULL, NULL, NULL, NULL, 1, NULL), "ArgumentsData");
#else
  void *value = &value;
  size_t size = sizeof value;
  REFUSED(INVALID_ARGUMENT, olLaunchKernel(NULL, NULL, NULL, NULL, NULL, 0, &value, NULL));
  REFUSED(INVALID_ARGUMENT, olLaunchKernel(NULL, NULL, NULL, NULL, NULL, 0, NULL, &size));
  REFUSED(INVALID_ARGUMENT, olLaunchKernel(NULL, NULL, NULL, NULL, NULL, 1, NULL, NULL));
#endif
  NULL_HANDLE(launch_on(NULL, NULL, NULL, NULL, NO_ARGUMENTS), "Device");
  NULL_HANDLE(launch(NULL, NULL, NULL, NO_ARGUMENTS), "Kernel");
  NULL_POINTER(launch(NULL, variable, NULL, NO_ARGUMENTS), "LaunchSizeArgs");
  if (device != host)
    REFUSED(INVALID_DEVICE, launch_on(queue, host, variable, ONE_THREAD, NO_ARGUMENTS));
  REFUSED(SYMBOL_KIND, launch(queue, variable, ONE_THREAD, NO_ARGUMENTS));

  NULL_HANDLE(olCalculateOptimalOccupancy(NULL, NULL, 0, NULL), "Device");
  NULL_HANDLE(olCalculateOptimalOccupancy(device, NULL, 0, NULL), "Kernel");
  NULL_POINTER(olCalculateOptimalOccupancy(device, variable, 0, NULL), "GroupSize");
  REFUSED(SYMBOL_KIND, olCalculateOptimalOccupancy(device, variable, 0, &(size_t){0}));

#if OL_ABI >= 23
  ol_kernel_launch_prop_t unknown[] = {{OL_KERNEL_LAUNCH_PROP_TYPE_LAST, &value},
                                       OL_KERNEL_LAUNCH_PROP_END};
  REFUSED(SYMBOL_KIND, olLaunchKernel(queue, device, variable, ONE_THREAD, unknown, 0, NULL, NULL));
  REFUSED(INVALID_ENUMERATION,
          olLaunchKernel(queue, device, kernel("empty"), ONE_THREAD, unknown, 0, NULL, NULL));

  NULL_HANDLE(olGetKernelMaxCooperativeGroupCount(NULL, NULL, NULL, NULL), "Device");
  NULL_HANDLE(olGetKernelMaxCooperativeGroupCount(device, NULL, NULL, NULL), "Kernel");
  NULL_POINTER(olGetKernelMaxCooperativeGroupCount(device, variable, NULL, NULL), "LaunchSizeArgs");
  NULL_POINTER(olGetKernelMaxCooperativeGroupCount(device, variable, ONE_THREAD, NULL),
               "MaxGroupCount");
  REFUSED(SYMBOL_KIND,
          olGetKernelMaxCooperativeGroupCount(device, variable, ONE_THREAD, &(uint32_t){0}));
#endif
}

TEST(checks, cannot_be_switched_off, .settings = {"OFFLOAD_DISABLE_VALIDATION=1"}) {
  NULL_HANDLE(olSyncQueue(NULL), "Queue");
  check_device_works();
}
