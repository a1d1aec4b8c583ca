// Faults, from GPUCI_SIM_FAULTS and from the state folder's file "faults". The file is read at
// every use, so a test can break and repair the machine under running processes.
//
// A fault is a kind and its options, such as "slow card=1 offset=4GiB size=1GiB factor=0.5". Several
// are separated by ";" or newlines. Every kind takes card=N, NVML's index; the default is all cards.
// call= is a prefix of function names, such as nvml or cuMemAlloc. For hang, fail, slow and flip it can
// name queued work: kernel, set, copy-local, copy-host or copy-peer. The kinds, with their other
// options and defaults:
//
//   lost call                the card has fallen off the bus
//   hang call                the call blocks until the fault is removed
//   delay call ms            the call takes that long
//   unsupported call         the call is not supported
//   fail call code=999 after times
//                            the call returns that error. With after=3 times=1 only the fourth call
//                            does, counted over all processes. After queued work has failed, all of
//                            the process's calls fail
//   resident size            that much memory is in use by no process, like page cache on GH200
//   late-free ms             an ended process's memory stays in use for that long, or for ever
//   slow offset size factor=0.5 call
//                            that range of each allocation runs at that share of its rate. With
//                            call=copy-host or copy-peer, the link does
//   flip offset bit call     each write to that place in an allocation flips the bit
//   throttle reasons         NVML reports that mask of throttle reasons
//   ecc count=1              uncorrected ECC errors since the driver was loaded
//   old-ecc count=1          the same, from before it was loaded
//   remap-pending            a row remap waits for a reset
//   remap-failed             a row remap has failed
//   retirement-pending       a page's retirement waits for a reset, as on cards before Ampere
//   recovery action=1        the driver asks for that recovery; 1 is a reset
//   nvlink-down count=1      the card's first active NVLinks go down, at both ends
//   fabric state=completed code mask
//                            the NVSwitch fabric is not-started, in-progress or completed, with that
//                            error and health mask. Unless it completed with no error, cuInit
//                            returns 802
//   pcie generation width    the link is narrowed from generation 4 x16, and so is slower
//   no-peer peer             the card has no peer access to that peer
//   refuse-peer peer         access is promised, but enabling it fails with error 711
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
