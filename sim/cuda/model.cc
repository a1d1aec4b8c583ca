#include "sim/cuda/model.h"

#include <algorithm>

#include "sim/cuda/memory.h"
#include "sim/machine/links.h"

namespace sim {
namespace {

constexpr int64_t kLatency = 2000;

// Shares of the rated peak.
constexpr double kKernelShare = 0.93, kDriverCopyShare = 0.87, kLinkShare = 0.8;
constexpr double kThroughHostShare = 0.5;
constexpr double kL2Speedup = 3;

constexpr double kInFlightPerMultiprocessor = 16 << 10;  // The bytes that saturate the memory.
constexpr double kNvLinkRate = 25, kPcie4LaneRate = 1.969;

struct Engines {
  Engine memory, inward, outward;
} engines[kMaxCards];

// The bytes of an access, with those in a slow range counted several times over.
double WeightedBytes(const Access& access, const Faults& faults, const char* kind) {
  double bytes = access.bytes;
  for (const Fault& slow : faults.All("slow", access.card().index, kind)) {
    uint64_t start = std::max(access.offset(), slow.offset);
    uint64_t end = std::min(access.offset() + access.bytes, slow.offset + slow.size);
    if (start < end) bytes += (end - start) * (1 / slow.factor - 1);
  }
  return bytes;
}

double PcieRate(const Card& card, const Faults& faults) {
  PcieLink link = faults.Pcie(card.index);
  return kPcie4LaneRate * link.width * (1 << link.generation) / (1 << 4) * kLinkShare;
}

double PeerRate(const Card& a, const Card& b, bool direct, const Faults& faults) {
  double pcie = std::min(PcieRate(a, faults), PcieRate(b, faults));
  if (!direct) return pcie * kThroughHostShare;
  unsigned nvlinks = LinkBetween(a.index, b.index).nvlinks;
  return nvlinks ? nvlinks * kNvLinkRate * kLinkShare : pcie;
}

// The time for a card to make the accesses, at that share of its memory's peak.
double AccessTime(const Card& card, const std::vector<Access>& accesses, double share, const char* kind) {
  Faults faults;
  double local_time = 0, remote_time = 0;
  uint64_t working_set = 0;
  for (const Access& access : accesses) {
    if (!access.OnDevice()) {
      remote_time += access.bytes / PcieRate(card, faults);
    } else if (&access.card() != &card) {
      remote_time += access.bytes / PeerRate(card, access.card(), true, faults);
    } else {
      local_time += WeightedBytes(access, faults, kind) / (card.bandwidth * share);
      working_set += access.bytes;
    }
  }
  return std::max(working_set <= card.l2 ? local_time / kL2Speedup : local_time, remote_time);
}

// A "slow" fault that names no call slows the memory and not the links.
double LinkFactor(const Access& end, const Faults& faults, const char* kind) {
  double factor = 1;
  if (!end.OnDevice()) return factor;
  for (const Fault& slow : faults.All("slow", end.card().index, kind)) {
    if (!slow.call.empty()) factor *= slow.factor;
  }
  return factor;
}

double LinkRate(const Access& to, const Access& from, const Faults& faults) {
  if (!to.OnDevice() || !from.OnDevice()) return PcieRate((to.OnDevice() ? to : from).card(), faults);
  const Context *a = to.allocation->context, *b = from.allocation->context;
  return PeerRate(from.card(), to.card(), a->peers.count(b) || b->peers.count(a), faults);
}

}  // namespace

Cost KernelCost(const Card& card, const std::vector<Access>& accesses, const Traffic& traffic, double threads) {
  double saturation = std::min(1.0, threads * traffic.in_flight / (kMultiprocessors * kInFlightPerMultiprocessor));
  int64_t time = AccessTime(card, accesses, kKernelShare * traffic.efficiency, "kernel");
  return {kLatency + std::max<int64_t>(time / saturation, traffic.compute_time), time, {&engines[card.index].memory}, true};
}

Cost LocalCost(const std::vector<Access>& accesses, const char* kind) {
  const Card& card = accesses[0].card();
  int64_t time = AccessTime(card, accesses, kDriverCopyShare, kind);
  return {kLatency + time, time, {&engines[card.index].memory}, true};
}

Cost LinkCost(const Access& to, const Access& from, const char* kind) {
  Faults faults;
  double factor = std::min(LinkFactor(to, faults, kind), LinkFactor(from, faults, kind));
  Cost cost;
  cost.engine_time = to.bytes / (LinkRate(to, from, faults) * factor);
  cost.duration = kLatency + cost.engine_time;
  if (to.OnDevice()) cost.engines.push_back(&engines[to.card().index].inward);
  if (from.OnDevice()) cost.engines.push_back(&engines[from.card().index].outward);
  return cost;
}

int64_t Schedule(int64_t start, const Cost& cost) {
  int64_t end = start + cost.duration;
  for (Engine* engine : cost.engines) {
    engine->free_at = std::max(engine->free_at, start) + cost.engine_time;
    end = std::max(end, engine->free_at);
  }
  return end;
}

}  // namespace sim
