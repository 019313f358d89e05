// Streams run work as late as they may: only when a query needs it. A missing
// wait therefore gives a wrong result every time, not once in a while.

#include "internal.h"

struct Stream {
  Object object;
  Work *first, *last;
  uint64_t queued, done;
  bool asked;   // since the last work was queued
  bool running; // further up the call stack
  Capture *capture;
  Stream *older;
};

static Stream *newest;
static uint64_t ticks[MAX_DEVICES];

uint64_t device_ticks(int device) { return ticks[device]; }

Status stream_create(void **handle) {
  TRY(device_require());
  Stream *stream = object_new("stream", sizeof *stream);
  stream->older = newest;
  return ANSWER(handle, newest = stream);
}

static bool never_end(Work *work) {
  (void)work;
  return false;
}

Capture **stream_capture(Stream *stream) { return &stream->capture; }

Mark stream_end(Stream *stream) { return (Mark){stream, stream->queued}; }

Mark stream_push(Stream *stream, Work *work) {
  if (stream->capture) misuse("only kernels and NCCL's calls can be captured");
  if (call_stalls()) work->run = never_end;
  work->slow |= call_slows();
  work->corrupt = call_corrupts();
  for (int i = 0; i < MAX_SPANS; i++) memory_hold(work->spans[i], 1);
  *(stream->first ? &stream->last->next : &stream->first) = work;
  stream->last = work;
  stream->asked = false;
  return (Mark){stream, ++stream->queued};
}

static bool run_first(Stream *stream) {
  Work *work = stream->first;
  Health state = health[stream->object.device];
  if (!state.lost && (state.frozen || !work->run(work))) return false;
  for (int i = 0; i < MAX_SPANS; i++) memory_hold(work->spans[i], -1);
  if (!work->instant) ticks[stream->object.device] += work->slow ? 4 : 1;
  stream->first = work->next;
  stream->done++;
  free(work);
  return true;
}

bool mark_is_reached(Mark mark) { return !mark.stream || mark.stream->done >= mark.position; }

bool mark_reach(Mark mark) {
  if (!mark_is_reached(mark) && !mark.stream->running) {
    mark.stream->running = true;
    while (!mark_is_reached(mark) && run_first(mark.stream)) continue;
    mark.stream->running = false;
  }
  return mark_is_reached(mark);
}

void stream_drop_all(int device) {
  for (Stream *stream = newest; stream; stream = stream->older) {
    if (stream->object.device == device) mark_reach(stream_end(stream));
  }
}

// stream_query never finds new work done at once, so callers have to poll.
Status stream_query(void *handle) {
  TRY(object_own(handle, "stream"));
  Stream *stream = handle;
  if (stream->capture) return misuse("the stream is capturing");
  if (stream->first && !stream->asked) {
    stream->asked = true;
    return PENDING;
  }
  return mark_reach(stream_end(stream)) ? OK : PENDING;
}

Status stream_destroy(void *stream) {
  TRY(object_own(stream, "stream"));
  object_release(stream);
  return OK;
}
