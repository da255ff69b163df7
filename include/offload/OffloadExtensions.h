// Additions to the Offload API that LLVM's library does not have. Generated from api/extension.ron
// by `cargo run -p apigen`; do not edit.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

// clang-format off
#pragma once

#include "OffloadAPI.h"

#ifdef __cplusplus
extern "C" {
#endif

/// Enqueues another library's work on a stream. It must not keep or destroy the stream.
///
/// @param[in] Stream A CUstream, which is also a cudaStream_t.
/// @param[in] UserData What olxLendQueueStream was given.
typedef void (*ol_stream_borrower_cb_t)(
    void *Stream,
    void *UserData);

/// Calls a function with the driver's stream behind a queue, on this thread and with the device's
/// context current. What it enqueues there runs after the queue's earlier work and before its later
/// work, and syncs, events, frees and the profiler account for it. Memory that this work uses may
/// be freed once the call has returned. The call first waits for the queue's host functions, but
/// not for the device. It is declared in OffloadExtensions.h.
///
/// @param[in] Queue A queue of an NVIDIA GPU.
/// @param[in] Callback May block or use this API.
/// @param[in] UserData Passed to the callback. May be NULL.
/// @retval OL_ERRC_INVALID_NULL_HANDLE if `NULL == Queue`.
/// @retval OL_ERRC_INVALID_NULL_POINTER if `NULL == Callback`.
/// @retval OL_ERRC_INVALID_QUEUE if Queue is not a live queue.
/// @retval OL_ERRC_UNSUPPORTED if the device's queues are not streams of its driver.
/// @retval OL_ERRC_INVALID_ARGUMENT if one of the queue's own host functions calls it.
/// @retval OL_ERRC_UNKNOWN if earlier work failed.
OL_APIEXPORT ol_result_t OL_APICALL olxLendQueueStream(
    ol_queue_handle_t Queue,
    ol_stream_borrower_cb_t Callback,
    void *UserData);

/// The same as olxLendQueueStream. CodeLocation may be NULL.
OL_APIEXPORT ol_result_t OL_APICALL olxLendQueueStreamWithCodeLoc(
    ol_queue_handle_t Queue,
    ol_stream_borrower_cb_t Callback,
    void *UserData,
    ol_code_location_t *CodeLocation);

/// Points to each argument of a call to olxLendQueueStream, for printing.
typedef struct olx_lend_queue_stream_params_t {
  ol_queue_handle_t *pQueue;
  ol_stream_borrower_cb_t *pCallback;
  void **pUserData;
} olx_lend_queue_stream_params_t;

#ifdef __cplusplus
}
#endif
