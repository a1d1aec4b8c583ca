// The driver's global lock. Reading a process list holds it, and every process's allocations wait.
//
// The lock is a queue on the shared clock, not a mutex: a caller books the next free stretch of time
// and sleeps until that stretch ends. For example, with lists of 5 ms, two readers that arrive at 0
// and 1 ms return at 5 and 10 ms, and an allocation that arrives at 2 ms goes ahead at 10 ms. As in a
// real driver, whose calls finish in the kernel, a stopped or killed caller therefore blocks nobody.
#pragma once

#include <cstdint>

namespace sim {

// Waits for the lock, holds it for that many nanoseconds, and counts one process list.
void HoldGlobalLock(int64_t duration);

// Waits until everybody who has already asked for the lock has released it.
void WaitForGlobalLock();

}  // namespace sim
