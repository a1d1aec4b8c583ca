// When kernels run on each card. The kernels of all processes take turns, as on a card without MPS.
#pragma once

#include <cstdint>

namespace sim {

// Queues a kernel that keeps the memory busy for memory_time of its duration. Returns when it ends.
int64_t Occupy(int card, int64_t duration, int64_t memory_time);

struct Utilisation {
  unsigned gpu, memory;  // Percent.
};

// The utilisation in the last whole sampling period, of 1/6 s.
Utilisation LastPeriod(int card);

}  // namespace sim
