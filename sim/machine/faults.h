// Faults, from GPUCI_SIM_FAULTS and from the state folder's file "faults". The file is read at
// every use, so a test can break and repair the machine under running processes.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace sim {

constexpr int kAnyCard = -1;

// The values are NVML's.
enum class FabricState { kNotStarted = 1, kInProgress, kCompleted };

struct Fault {
  std::string kind;
  int card = kAnyCard, peer = kAnyCard;
  std::string call;  // A prefix of the names of the calls that it affects.
  uint64_t offset = 0, size = INT64_MAX, bit = 0, code = 0, reasons = 0, width = 0, generation = 0;
  uint64_t count = 1, action = 1, mask = 0;
  FabricState state = FabricState::kCompleted;
  // A transient fault lets the first `after` calls pass, and then affects `times` calls.
  uint64_t after = 0, times = UINT64_MAX;
  std::string line;  // As it was written.
  int64_t duration = INT64_MAX / 2;
  double factor = 0.5;
};

struct PcieLink {
  unsigned generation, width;
};

class Faults {
 public:
  Faults();  // Those in force now.

  // A fault that names a card is not found by a call that concerns none.
  std::vector<Fault> All(const char* kind, int card, const char* call = "") const;
  const Fault* Find(const char* kind, int card, const char* call = "") const;
  const Fault* FindPair(const char* kind, int card, int peer) const;

  // Returns the error code of a "fail" fault that affects this call, or 0. The calls of all processes
  // count towards a transient fault.
  int Failure(int card, const char* call) const;

  // The memory that "resident" faults take from a card.
  uint64_t Resident(int card) const;

  // The card's link, after any "pcie" fault.
  PcieLink Pcie(int card) const;

 private:
  std::vector<Fault> faults_;
};

// Blocks for as long as a call's "delay" and "hang" faults say, and returns the faults in force after that.
Faults WaitOutFaults(const char* call, int card);

}  // namespace sim
