// Time in nanoseconds, on a clock that all processes of the machine share.
#pragma once

#include <time.h>

#include <cerrno>
#include <cstdint>

namespace sim {

constexpr int64_t kMillisecond = 1'000'000;
constexpr int64_t kSecond = 1000 * kMillisecond;

inline int64_t Now(clockid_t clock = CLOCK_MONOTONIC) {
  timespec now;
  clock_gettime(clock, &now);
  return now.tv_sec * kSecond + now.tv_nsec;
}

inline void SleepUntil(int64_t time) {
  if (time <= Now()) return;
  timespec until = {time / kSecond, time % kSecond};
  while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, nullptr) == EINTR) {
  }
}

inline void SleepFor(int64_t duration) { SleepUntil(Now() + duration); }

}  // namespace sim
