// The simulated machine's cards, as GPUCI_SIM_CARDS describes them.
//
// The value is "none", or a list of [COUNTx]SIZE[:OPTION]... in NVML's order, with up to 128 cards:
// "2x16GiB,80GiB:name=H100:context=520MiB". A size is a whole number with B, KiB, MiB, GiB or TiB.
// Device memory takes no host memory until it is written. The options, with their defaults:
//
//   name=TEXT            follows "Simulated" in the card's name ("GPU" and the size)
//   reserved=SIZE        kept by the driver (256 MiB, at most 1/64 of the card)
//   context=SIZE         the cost of each context (128 MiB, at most 1/16 of the card)
//   init=SIZE            the cost of cuInit alone, on every card that the process sees (0)
//   bandwidth=N          the rated peak in GB/s (900). CUDA puts the fastest card first, unless
//                        CUDA_DEVICE_ORDER is PCI_BUS_ID
//   l2=SIZE              the cache (2 MiB)
//   bus=N                the PCI bus, which lets NVML's order differ from PCI order (16 + the index)
//   numa=N or none       the NUMA node (0)
//   cpus=0-11+24-35      the CPU affinity (0-1)
//   idle-nvlinks=N       inactive NVLinks, numbered before the active ones (0)
//   mig=N                split into N equal MIG GPU instances, which report no utilisation
//   compute-instances=N  split each GPU instance into N MIG devices, which share its memory (1)
//   integrated           NVML reports no device memory, as on GB10 and Jetson
//   prohibited           the compute mode that refuses every process
//   exclusive-process    the compute mode that refuses a second process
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
