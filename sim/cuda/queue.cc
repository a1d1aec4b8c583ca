#include "sim/cuda/queue.h"

#include <algorithm>

#include "sim/machine/activity.h"
#include "sim/machine/clock.h"

namespace sim {
namespace {

// The model time of the latest work that the host has waited for. Time on the host does not move it.
int64_t host_time;

struct Unlocked {
  Unlocked() { driver_mutex.unlock(); }
  ~Unlocked() { driver_mutex.lock(); }
};

void AddImplicitWaits(const Stream& stream, Work& work) {
  const auto& streams = stream.context->streams;
  if (!stream.blocking || streams.empty()) return;
  bool is_default = &stream == streams[0].get();
  for (const auto& other : streams) {
    bool waits = is_default ? other->blocking : other == streams[0];
    if (waits && other.get() != &stream && !other->queue.empty()) work.after.push_back(EndOf(other));
  }
}

bool Advance(const Mark& mark);

// Returns false if the work cannot run yet.
bool Run(const Work& work, int card) {
  if (!std::all_of(work.after.begin(), work.after.end(), Advance)) return false;
  if (!work.run || TheDriver().sticky_error) return true;
  Faults faults;
  if (faults.Find("hang", card, work.kind)) return false;
  CUresult error = static_cast<CUresult>(faults.Failure(card, work.kind));
  if (!error) error = (Unlocked(), work.run());
  if (error) TheDriver().sticky_error = error;
  return true;
}

// Runs the stream up to the mark. Returns false if it hangs, or another thread is running it.
bool Advance(const Mark& mark) {
  Stream& stream = *mark.stream;
  while (stream.completed < mark.count) {
    if (stream.running) return false;
    stream.running = true;
    bool ran = Run(stream.queue.front(), stream.context->card->index);
    stream.running = false;
    if (!ran) return false;
    stream.queue.pop_front();
    stream.completed++;
  }
  return true;
}

}  // namespace

std::shared_ptr<Stream> NewStream(Context& context, bool blocking) {
  auto stream = context.streams.emplace_back(new Stream);
  stream->context = &context;
  stream->blocking = blocking;
  return stream;
}

std::shared_ptr<Stream> FindStream(const Context& current, CUstream handle) {
  bool is_default = !handle || handle == CU_STREAM_LEGACY || handle == CU_STREAM_PER_THREAD;
  return is_default ? current.streams[0] : TheDriver().streams.Find(handle);
}

Mark Submit(const std::shared_ptr<Stream>& stream, Work work, const Cost& cost) {
  AddImplicitWaits(*stream, work);
  Progress& end = stream->submitted;
  // A stream with work queued keeps its own time, so that other threads cannot stretch a timing.
  if (stream->queue.empty()) end.model_time = std::max(end.model_time, host_time);
  for (const Mark& mark : work.after) {
    end.model_time = std::max(end.model_time, mark.model_time);
    end.real_time = std::max(end.real_time, mark.real_time);
  }
  end.model_time = Schedule(end.model_time, cost);
  if (cost.occupies_card) end.real_time = Occupy(stream->context->card->index, cost.duration, cost.engine_time);
  end.count++;
  stream->queue.push_back(std::move(work));
  return EndOf(stream);
}

CUresult Query(const Mark& mark) {
  if (!Advance(mark) || Now() < mark.real_time) return CUDA_ERROR_NOT_READY;
  host_time = std::max(host_time, mark.model_time);
  return TheDriver().sticky_error;
}

CUresult Wait(const Mark& mark) {
  for (;;) {
    bool ran = Advance(mark);
    if (ran && Now() >= mark.real_time) return Query(mark);
    Unlocked unlocked;
    SleepUntil(ran ? mark.real_time : Now() + kMillisecond);
  }
}

CUresult Synchronize(const Context& context) {
  // A copy, since other threads add and remove streams while this one waits.
  for (const auto& stream : std::vector(context.streams)) Wait(EndOf(stream));
  return TheDriver().sticky_error;
}

}  // namespace sim
