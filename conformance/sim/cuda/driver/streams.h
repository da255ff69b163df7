// Streams, and the order that the legacy default stream imposes on them.
#pragma once

#include "work.h"

typedef struct CUstream_st {
  context *context;
  bool is_blocking; // takes turns with the default stream
  timeline *line;
  LIST_ENTRY(CUstream_st) link;
} stream;

stream *stream_create(context *owner, unsigned flags);
// Returns how many streams the client had left.
uint64_t streams_close(context *closed);

// Fails with the sticky error of the stream's context. Only the default stream needs a current one.
CUresult stream_find(const char *function, CUstream handle, stream **found);

#define FIND_STREAM(name, handle)                                                                  \
  stream *name;                                                                                    \
  TRY(stream_find(__func__, handle, &name))

// Orders the next work after that of other streams, and says whether it must be made at all.
bool stream_prepare(stream *target);
// Follows `stream_prepare`. Releases the lock while the stream is full.
CUresult stream_add(stream *target, work *added);
// Releases the lock while it waits.
CUresult stream_await(stream *target);
