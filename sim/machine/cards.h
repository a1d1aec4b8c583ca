// The simulated machine's cards, as GPUCI_SIM_CARDS describes them.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "sim/machine/text.h"

namespace sim {

constexpr int kMaxCards = 128;
constexpr int kWholeCard = -1;

// What all the cards have in common.
constexpr int kComputeMajor = 8, kComputeMinor = 0;
constexpr int kMultiprocessors = 16;
constexpr int kCoreClockMHz = 1000;
constexpr int kMemoryBusBits = 4096;
constexpr int kPcieGeneration = 4, kPcieWidth = 16;

// Who may create a context on a card. The values are those of CUDA and NVML.
enum class ComputeMode { kDefault = 0, kProhibited = 2, kExclusiveProcess = 3 };

// A card, or one MIG device of a card. A MIG device is a compute instance within a GPU instance, and
// the compute instances of one GPU instance share its memory.
struct Card {
  int index = 0;  // NVML's index of the whole card.
  int instance = kWholeCard;  // The GPU instance.
  int compute_instance = 0;
  int compute_instances = 1;  // How many each GPU instance has.
  std::string name, uuid;
  uint64_t total = 0;
  uint64_t reserved = 0;  // Kept by the driver.
  uint64_t context = 0;   // The cost of each context.
  uint64_t init = 0;      // The cost of each process that has initialised CUDA and sees the card.
  uint64_t l2 = 2 * kMiB;
  double bandwidth = 900;  // Rated peak in GB/s, which is bytes a nanosecond.
  bool integrated = false;
  ComputeMode mode = ComputeMode::kDefault;
  unsigned idle_nvlinks = 0;  // Inactive links, which come before the active ones.
  unsigned bus = 0;
  int numa = 0;  // Negative where the machine does not say.
  std::vector<unsigned> cpus;
  std::vector<Card> instances;  // Its MIG devices.

  uint64_t Usable() const { return total - reserved; }
  int MemoryClockKHz() const { return bandwidth * 1e6 * 8 / (2 * kMemoryBusBits); }
};

// The cards in NVML's order.
const std::vector<Card>& Cards();

}  // namespace sim
