// The table of contexts that all processes of the machine map: its layout and its locks.
//
// A process proves that it is alive by a POSIX lock on one byte of the table's file for each of
// its contexts. The kernel drops that lock on any death, whatever the user or namespace, and
// tells whoever asks the holder's PID as seen from the asker's own namespace.
#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>

#include "sim/machine/cards.h"

namespace sim {

// Which of NVML's lists a process is in. An outsider acts as one from another PID namespace.
// What a process holds without a context is unlisted, and is not in the record either.
enum class Client { kCompute, kGraphics, kMps, kOutsider, kUnlisted };

enum class SlotState { kEmpty, kLive, kDead };

// One context of one process. Readers take no lock, so that a stopped reader blocks nobody.
struct Slot {
  std::atomic<SlotState> state;
  std::atomic<uint64_t> bytes;
  std::atomic<uint64_t> managed;  // The part of bytes that process lists leave out.
  int card, instance, compute_instance;
  Client client;
  int pid;  // In its own namespace.
  uint64_t serial;
  int64_t died;
  char label[512];
};

// The time that kernels ran on a card, in each of the latest sampling periods.
struct Activity {
  struct Period {
    int64_t number, busy, memory_busy;
  };
  static constexpr int kPeriods = 64;
  int64_t busy_until;
  Period periods[kPeriods];
};

struct Table {
  static constexpr int kSlots = 4096;
  std::atomic<int> slots_in_use;  // No slot from here on has been used.
  uint64_t contexts_opened;
  Activity activity[kMaxCards];
  Slot slots[kSlots];
  std::atomic<uint64_t> readings[kMaxCards];  // How often NVML has reported each card's used memory.
};

Table& SharedTable();

// Held by whoever changes the table.
class TableLock {
 public:
  TableLock();
  ~TableLock();

 private:
  std::lock_guard<std::mutex> threads_;
};

// Takes or drops the lock that shows that the slot's process is alive. Taking fails while an exiting
// owner still has it.
bool Own(const Slot& slot);
void Disown(const Slot& slot);

constexpr int kNoOwner = -1;

// Returns the owner's PID in this namespace, 0 if it has none here, or kNoOwner.
int Owner(const Slot& slot);

}  // namespace sim
