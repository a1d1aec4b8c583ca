#include "sim/machine/global_lock.h"

#include <algorithm>
#include <atomic>

#include "sim/machine/clock.h"
#include "sim/machine/folder.h"

namespace sim {
namespace {

// The state folder's file "lock". Package testenv reads it as four 64-bit numbers.
struct GlobalLock {
  std::atomic<int64_t> free_at;  // When the last stretch that is booked ends.
  std::atomic<int64_t> lists;    // How many process lists were read.
  std::atomic<int64_t> held;     // The total length of all stretches.
  std::atomic<int64_t> waited;   // The total time for which allocations waited.
};

GlobalLock& Lock() {
  static auto* lock = static_cast<GlobalLock*>(MapShared(OpenShared("lock", O_RDWR), sizeof(GlobalLock)));
  return *lock;
}

// A state folder on a disk can outlive a reboot, which resets the clock. No real queue is this long.
int64_t NextFree(int64_t free_at, int64_t now) { return free_at > now + 600 * kSecond ? now : std::max(free_at, now); }

}  // namespace

void HoldGlobalLock(int64_t duration) {
  Lock().lists++;
  if (duration == 0) return;
  int64_t before = Lock().free_at, end;
  do end = NextFree(before, Now()) + duration;
  while (!Lock().free_at.compare_exchange_weak(before, end));
  Lock().held += duration;
  SleepUntil(end);
}

void WaitForGlobalLock() {
  int64_t now = Now(), until = NextFree(Lock().free_at, now);
  Lock().waited += until - now;
  SleepUntil(until);
}

}  // namespace sim
