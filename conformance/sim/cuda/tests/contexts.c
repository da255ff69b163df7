// The stack of contexts, what belongs to each, and sticky errors.
#include "client.h"

static CUcontext current(void) {
  CUcontext found;
  OK(cuCtxGetCurrent(&found));
  return found;
}

CASE(contexts_form_a_stack) {
  start();
  CUcontext created, popped;
  OK(cuCtxCreate(&created, 0, 0));
  OK(cuCtxPushCurrent(context));
  OK(cuCtxPopCurrent(&popped));
  CHECK(popped == context && current() == created);
  OK(cuCtxDestroy(created));
  CHECK(current() == context);
  OK(cuCtxSetCurrent(created));
  FAILS(CONTEXT_IS_DESTROYED, cuCtxSynchronize());
  OK(cuCtxSetCurrent(NULL));
  CHECK(!current());
}

static void *call_without_context(void *unused) {
  OK(cuStreamSynchronize(stream));
  FAILS(INVALID_CONTEXT, cuMemAlloc(&device_words, 1));
  FAILS(INVALID_CONTEXT, cuMemsetD8Async(device_words, 0, 1, stream));
  return unused;
}

CASE(a_new_thread_has_no_context, .says = "needs a current context") {
  start();
  pthread_t thread;
  CHECK(pthread_create(&thread, NULL, call_without_context, NULL) == 0);
  pthread_join(thread, NULL);
}

CASE(only_the_last_release_ends_the_primary_context, .says = "released more often") {
  start();
  CHECK(retain(0) == context);
  OK(cuDevicePrimaryCtxRelease(0));
  OK(cuCtxSynchronize());
  OK(cuDevicePrimaryCtxReset(0));
  CHECK(counters().live_streams == 0);
  OK(cuDevicePrimaryCtxRelease(0));
  FAILS(INVALID_CONTEXT, cuDevicePrimaryCtxRelease(0));
}

CASE(objects_belong_to_their_context, .says = "another context") {
  start();
  CUevent event = new_event(0);
  CUfunction function = probe("store");
  CUstream foreign;
  OK(cuCtxCreate(&(CUcontext){0}, 0, 0));
  OK(cuStreamCreate(&foreign, 0));
  FAILS(INVALID_HANDLE, cuEventRecord(event, foreign));
  FAILS(INVALID_HANDLE, launch(function, foreign, device_words, 1));
  FAILS(INVALID_HANDLE, launch(function, stream, device_words, 1));
}

CASE(a_stale_handle_is_refused, .says = "is not a live stream") {
  start();
  OK(cuStreamDestroy(stream));
  FAILS(INVALID_HANDLE, cuStreamQuery(stream));
}

CASE(limits_are_kept) {
  start();
  size_t bytes;
  OK(cuCtxSetLimit(CU_LIMIT_STACK_SIZE, 4096));
  OK(cuCtxGetLimit(&bytes, CU_LIMIT_STACK_SIZE));
  CHECK(bytes == 4096);
  FAILS(INVALID_VALUE, cuCtxSetLimit(CU_LIMIT_STACK_SIZE, 1 << 20));
}

CASE(a_trap_sticks_until_the_last_release, STRICT) {
  start();
  cuda_sim_hold_streams(true);
  OK(launch(probe("hit_trap"), stream, 0, 0));
  store(stream, words, 1);
  cuda_sim_hold_streams(false);
  FAILS(LAUNCH_FAILED, cuStreamSynchronize(stream));
  FAILS(LAUNCH_FAILED, cuStreamQuery(other_stream));
  FAILS(LAUNCH_FAILED, cuMemFree(device_words));
  settle();
  CHECK(words[0] == 0);
  OK(cuDevicePrimaryCtxRelease(0));
  start();
  store(stream, words, 1);
  OK(cuStreamSynchronize(stream));
  CHECK(words[0] == 1);
}

CASE(an_overrun_is_an_illegal_address_in_that_context_only, TWO_GPUS) {
  start();
  OK(launch(probe("store"), stream, device_words + BYTES, 1));
  FAILS(ILLEGAL_ADDRESS, cuCtxSynchronize());
  OK(cuCtxSetCurrent(retain(1)));
  OK(cuCtxSynchronize());
}

CASE(a_fault_ends_waits_for_other_kernels) {
  start();
  CUfunction trap = probe("hit_trap");
  close_gate();
  OK(launch(trap, other_stream, 0, 0));
  FAILS(LAUNCH_FAILED, cuStreamSynchronize(stream));
  OK(cuDevicePrimaryCtxRelease(0));
}

static void leave(int number) { _exit(number); }

CASE(the_client_keeps_its_own_signals, .exit_status = SIGILL) {
  signal(SIGILL, leave);
  start();
  store(stream, words, 1);
  OK(cuStreamSynchronize(stream));
  CHECK(signal(SIGILL, leave) == leave);
  close_gate();
  __builtin_trap();
}

CASE(a_crash_beside_a_kernel_still_kills, .killed_by = SIGILL) {
  start();
  close_gate();
  __builtin_trap();
}

static CUdeviceptr peer_memory(CUcontext peer) {
  CUdeviceptr address;
  OK(cuCtxPushCurrent(peer));
  OK(cuMemAlloc(&address, BYTES));
  OK(cuCtxPopCurrent(NULL));
  return address;
}

CASE(kernels_reach_a_peer_once_access_is_enabled, TWO_GPUS) {
  start();
  CUcontext peer = retain(1);
  CUdeviceptr remote = peer_memory(peer);
  OK(cuCtxEnablePeerAccess(peer, 0));
  FAILS(PEER_ACCESS_ALREADY_ENABLED, cuCtxEnablePeerAccess(peer, 0));
  OK(launch(probe("store"), stream, remote, 5));
  CHECK(download_word(remote) == 5);
}

CASE(without_peer_access_only_copies_cross,
     .settings = {"CUDA_SIM_GPUS=sm_90,sm_90", "CUDA_SIM_PEER_ACCESS=off"}) {
  start();
  CUcontext peer = retain(1);
  CUdeviceptr remote = peer_memory(peer);
  FAILS(PEER_ACCESS_UNSUPPORTED, cuCtxEnablePeerAccess(peer, 0));
  OK(cuMemsetD32Async(device_words, 6, 1, stream));
  OK(cuMemcpyPeerAsync(remote, peer, device_words, context, 4, stream));
  CHECK(download_word(remote) == 6);
  FAILS(INVALID_VALUE, cuMemsetD32Async(remote, 6, 1, stream));
  OK(launch(probe("store"), stream, remote, 5));
  CUresult expected = has_protection_keys() ? CUDA_ERROR_ILLEGAL_ADDRESS : CUDA_SUCCESS;
  CHECK(cuStreamSynchronize(stream) == expected);
}
