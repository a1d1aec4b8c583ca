// How long the driver's slow operations take, as GPUCI_SIM_TIMING describes it.
#pragma once

#include <cstdint>

namespace sim {

// In nanoseconds. By default nothing takes any time.
struct Timing {
  int64_t start = 0;    // nvmlInit, and a process's first cuInit.
  int64_t list = 0;     // One process list, under the global lock.
  int64_t context = 0;  // Creating a context.
  int64_t free = 0;     // From the end of a process until its memory is free.
  int64_t open = 0;     // A process's first use of each card, as without persistence mode.
};

const Timing& Delays();

}  // namespace sim
