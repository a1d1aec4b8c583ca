// Streams. Work is timed when it is queued, but runs only when something waits for it, so a program
// that reads a result without synchronising sees stale data, as it might on a card.
//
// Every function here is called with driver_mutex held. Those that wait let go of it meanwhile.
#pragma once

#include <deque>
#include <functional>

#include "sim/cuda/driver.h"
#include "sim/cuda/model.h"

namespace sim {

// How far a stream had got at some moment.
struct Progress {
  uint64_t count = 0;  // Of its work.
  int64_t model_time = 0;
  int64_t real_time = 0;  // When the card, which other processes share, is done with that work.
};

struct Mark : Progress {
  std::shared_ptr<Stream> stream;
};

struct Work {
  const char* kind = "";  // Its name to a fault's call=, such as "kernel".
  std::vector<Mark> after;
  std::function<CUresult()> run;  // Called without driver_mutex.
};

struct Stream {
  Context* context;
  bool blocking;  // It synchronises with the default stream.
  Progress submitted;
  uint64_t completed = 0;
  bool running = false;
  std::deque<Work> queue;
};

std::shared_ptr<Stream> NewStream(Context& context, bool blocking);

// Returns null for a handle that is no live stream.
std::shared_ptr<Stream> FindStream(const Context& current, CUstream handle);

inline Mark EndOf(const std::shared_ptr<Stream>& stream) { return {stream->submitted, stream}; }

Mark Submit(const std::shared_ptr<Stream>& stream, Work work, const Cost& cost = {});

// Each returns the error of any kernel that has failed. Query may also return CUDA_ERROR_NOT_READY.
CUresult Query(const Mark& mark);
CUresult Wait(const Mark& mark);
CUresult Synchronize(const Context& context);

}  // namespace sim
