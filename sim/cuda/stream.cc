// The calls on streams and events.
#include <algorithm>

#include "sim/cuda/queue.h"

using namespace sim;

struct sim::Event {
  Context* context;
  bool timed;
  Mark mark;  // Has no stream until the event is recorded.
};

namespace {

template <typename Body>
CUresult OnStream(const char* call, CUstream handle, Body body) {
  return InContext(call, true, [&](Context& context) {
    std::shared_ptr<Stream> stream = FindStream(context, handle);
    return stream ? body(stream) : CUDA_ERROR_INVALID_HANDLE;
  });
}

CUresult OnEvent(const char* call, CUevent handle, CUresult (*await)(const Mark&)) {
  return Locked(call, [&] {
    std::shared_ptr<Event> event = TheDriver().events.Find(handle);
    if (!event) return CUDA_ERROR_INVALID_HANDLE;
    return event->mark.stream ? await(Mark(event->mark)) : CUDA_SUCCESS;
  });
}

// A destroyed stream stays with its context until its work has run.
void DropIfIdle(const std::shared_ptr<Stream>& stream) {
  auto& streams = stream->context->streams;
  if (stream->queue.empty()) streams.erase(std::find(streams.begin(), streams.end(), stream));
}

}  // namespace

CUresult cuStreamCreate(CUstream* handle, unsigned flags) {
  return InContext(__func__, handle && flags <= CU_STREAM_NON_BLOCKING, [&](Context& context) {
    TheDriver().streams.Add(context, NewStream(context, flags == CU_STREAM_DEFAULT), handle);
    return CUDA_SUCCESS;
  });
}

CUresult cuStreamDestroy_v2(CUstream handle) {
  return Locked(__func__, [&] {
    std::shared_ptr<Stream> stream = TheDriver().streams.Find(handle);
    if (!stream) return CUDA_ERROR_INVALID_HANDLE;
    TheDriver().streams.Remove(handle);
    DropIfIdle(stream);
    return CUDA_SUCCESS;
  });
}

CUresult cuStreamSynchronize(CUstream handle) {
  return OnStream(__func__, handle, [](auto& stream) { return Wait(Submit(stream, {})); });
}

CUresult cuStreamQuery(CUstream handle) {
  return OnStream(__func__, handle, [](auto& stream) { return Query(EndOf(stream)); });
}

CUresult cuStreamWaitEvent(CUstream handle, CUevent event_handle, unsigned flags) {
  return OnStream(__func__, handle, [&](auto& stream) {
    std::shared_ptr<Event> event = TheDriver().events.Find(event_handle);
    if (!event) return CUDA_ERROR_INVALID_HANDLE;
    if (flags) return CUDA_ERROR_INVALID_VALUE;
    if (event->mark.stream) Submit(stream, {"", {event->mark}, nullptr});
    return CUDA_SUCCESS;
  });
}

CUresult cuEventCreate(CUevent* handle, unsigned flags) {
  bool valid = handle && !(flags & ~(CU_EVENT_BLOCKING_SYNC | CU_EVENT_DISABLE_TIMING));
  return InContext(__func__, valid, [&](Context& context) {
    TheDriver().events.Add(context, std::make_shared<Event>(Event{&context, !(flags & CU_EVENT_DISABLE_TIMING), {}}), handle);
    return CUDA_SUCCESS;
  });
}

CUresult cuEventDestroy_v2(CUevent handle) {
  return Locked(__func__, [&] { return TheDriver().events.Remove(handle) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE; });
}

CUresult cuEventRecord(CUevent handle, CUstream stream_handle) {
  return OnStream(__func__, stream_handle, [&](auto& stream) {
    std::shared_ptr<Event> event = TheDriver().events.Find(handle);
    if (!event || event->context != stream->context) return CUDA_ERROR_INVALID_HANDLE;
    event->mark = Submit(stream, {});
    return CUDA_SUCCESS;
  });
}

CUresult cuEventSynchronize(CUevent handle) { return OnEvent(__func__, handle, Wait); }

CUresult cuEventQuery(CUevent handle) { return OnEvent(__func__, handle, Query); }

CUresult cuEventElapsedTime(float* milliseconds, CUevent start_handle, CUevent end_handle) {
  return Locked(__func__, [&] {
    if (!milliseconds) return CUDA_ERROR_INVALID_VALUE;
    if (TheDriver().sticky_error) return TheDriver().sticky_error;
    auto start = TheDriver().events.Find(start_handle), end = TheDriver().events.Find(end_handle);
    for (const auto& event : {start, end}) {
      if (!event || !event->timed || !event->mark.stream || event->context != start->context) return CUDA_ERROR_INVALID_HANDLE;
      if (event->mark.stream->completed < event->mark.count) return CUDA_ERROR_NOT_READY;
    }
    *milliseconds = (end->mark.model_time - start->mark.model_time) / 1e6;
    return CUDA_SUCCESS;
  });
}
