// Device and pinned memory. Both are host mappings that cost nothing until they are touched, and a
// device pointer is the mapping's address.
#pragma once

#include "sim/cuda/driver.h"
#include "sim/cuda/traffic.h"

namespace sim {

struct Allocation {
  ~Allocation();
  Context* context;
  bool pinned;
  uint64_t address, bytes;
  bool managed = false;
};

// A span, and the allocation that holds all of it: null if none does. Queued work keeps its
// allocations mapped through these.
struct Access : Span {
  std::shared_ptr<Allocation> allocation;

  bool OnDevice() const { return allocation && !allocation->pinned; }
  const Card& card() const { return *allocation->context->card; }
  uint64_t offset() const { return address - allocation->address; }
};

Access Locate(const Span& span);

// Returns how many allocations the context had.
size_t FreeAllOf(const Context& context);

}  // namespace sim
