// What one launch or copy asks of a card. It drives the pointer checks, the timing and the faults.
#pragma once

#include <cstdint>
#include <vector>

namespace sim {

struct Span {
  uint64_t address, bytes;
  bool written;
};

struct Traffic {
  // An address is a pointer or an integer.
  template <typename Address>
  void Read(Address address, uint64_t bytes) {
    if (bytes) spans.push_back({(uint64_t)address, bytes, false});
  }
  template <typename Address>
  void Write(Address address, uint64_t bytes) {
    if (bytes) spans.push_back({(uint64_t)address, bytes, true});
  }

  std::vector<Span> spans;

  // The bytes that each thread keeps in flight. Too few on the whole card leave its memory idle.
  uint64_t in_flight = 16;
  // Scales the rate, for a wasteful access pattern.
  double efficiency = 1;
  // The least time that the kernel takes, in nanoseconds.
  int64_t compute_time = 0;
  // Running the launch again would change nothing, unless something has written to its spans.
  // Such a repeat is timed but not run.
  bool repeatable = false;
};

}  // namespace sim
