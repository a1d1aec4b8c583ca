// The bench's kernels, and what each asks of a card.
#include <algorithm>
#include <type_traits>

#include "sim/cuda/kernel.h"

#include "cuda/bandwidth/kernels.cu"

namespace bandwidth {
namespace {

template <template <class, class> class Operation>
constexpr bool kReads = !std::is_same_v<Operation<u8, Cached>, Write<u8, Cached>>;

template <template <class, class> class Operation>
constexpr bool kWrites = !std::is_same_v<Operation<u8, Cached>, Read<u8, Cached>>;

template <template <class, class, int> class Walk>
constexpr bool kStrided = std::is_same_v<Walk<void, u8, 1>, Strided<void, u8, 1>>;

// The memory moves whole sectors, so a lone element wastes the rest of its sector.
constexpr double kSectorBytes = 32;

template <template <class, class> class Operation, template <class, class, int> class Walk, class Element, int kUnroll>
void Describe(sim::Traffic& traffic, Launch launch) {
  const Span* spans = launch.table_size ? reinterpret_cast<const Span*>(launch.table) : &launch.span;
  for (u64 i = 0; i < std::max(launch.table_size, 1ULL); i++) {
    const u64 bytes = spans[i].elements * sizeof(Element);
    if (kReads<Operation>) traffic.Read(spans[i].address, bytes);
    if (kWrites<Operation>) traffic.Write(spans[i].address + (kReads<Operation> ? bytes : 0), bytes);
  }
  traffic.Read(launch.table, launch.table_size * sizeof(Span));
  // The log is written only after a wrong read, so it is declared as read: the pointer is checked,
  // no fault lands in it, and clearing it makes the next launch run again.
  if (!kWrites<Operation>) traffic.Read(launch.log, sizeof(MismatchLog));
  traffic.in_flight = kUnroll * sizeof(Element);
  traffic.efficiency = kStrided<Walk> ? sizeof(Element) / kSectorBytes : 1;
  traffic.repeatable = true;
}

#define BANDWIDTH_REGISTER(name, Operation, Walk, Element, unroll, Cache) \
  sim::Register<bandwidth_##name>("bandwidth_" #name, Describe<Operation, Walk, Element, unroll>),

[[maybe_unused]] const bool registered[] = {BANDWIDTH_KERNELS(BANDWIDTH_REGISTER)};

}  // namespace
}  // namespace bandwidth
