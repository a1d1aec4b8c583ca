// How long work takes, from the card's rated bandwidth and its links. Times are in nanoseconds.
//
// A kernel reaches 93% of the rated peak. It gets less with strided access, or with under 16 KiB in
// flight for each of the 16 multiprocessors. The driver's copy and memset reach 87%. Either is three
// times as fast within the cache. A link reaches 80% of its rating, and a copy between cards with no peer
// access gets half of PCIe's rate. Each piece of work also takes 2 microseconds.
//
// Events read this model's clock, not the host's. Waiting for a kernel takes at least its modelled time.
#pragma once

#include <cstdint>
#include <vector>

#include "sim/cuda/traffic.h"

namespace sim {

struct Access;
struct Card;

// Something that serves one piece of work at a time: a card's memory, or one direction of its link.
struct Engine {
  int64_t free_at;
};

struct Cost {
  int64_t duration = 0;     // When nothing else runs.
  int64_t engine_time = 0;  // For how much of that it needs its engines.
  std::vector<Engine*> engines;
  bool occupies_card = false;  // It counts towards utilisation.
};

Cost KernelCost(const Card& card, const std::vector<Access>& accesses, const Traffic& traffic, double threads);

// A copy or memset within one card.
Cost LocalCost(const std::vector<Access>& accesses, const char* kind);

// A copy between the host and a card, or between two cards.
Cost LinkCost(const Access& to, const Access& from, const char* kind);

// Books the work's engines, and returns when it ends.
int64_t Schedule(int64_t start, const Cost& cost);

}  // namespace sim
