#include "sim/machine/activity.h"

#include <algorithm>

#include "sim/machine/clock.h"
#include "sim/machine/table.h"

namespace sim {
namespace {

constexpr int64_t kPeriod = kSecond / 6;

unsigned Percent(int64_t time) { return std::min<int64_t>(100, (time * 100 + kPeriod / 2) / kPeriod); }

}  // namespace

int64_t Occupy(int card, int64_t duration, int64_t memory_time) {
  TableLock lock;
  Activity& activity = SharedTable().activity[card];
  int64_t now = Now(), start = std::max(now, activity.busy_until);
  int64_t end = activity.busy_until = start + duration;
  // Periods further ahead would overwrite the one being reported.
  int64_t horizon = std::min(end, now + (Activity::kPeriods - 2) * kPeriod);
  for (int64_t number = start / kPeriod; duration > 0 && number * kPeriod < horizon; number++) {
    Activity::Period& period = activity.periods[number % Activity::kPeriods];
    if (period.number != number) period = {number, 0, 0};
    int64_t busy = std::min(end, (number + 1) * kPeriod) - std::max(start, number * kPeriod);
    period.busy += busy;
    period.memory_busy += static_cast<double>(busy) * memory_time / duration;
  }
  return end;
}

Utilisation LastPeriod(int card) {
  const Activity& activity = SharedTable().activity[card];
  int64_t now = Now(), number = now / kPeriod - 1;
  Activity::Period period = activity.periods[number % Activity::kPeriods];
  if (period.number == number) return {Percent(period.busy), Percent(period.memory_busy)};
  // A busy period has no entry if its work was queued more than kPeriods ahead.
  bool listed = activity.periods[(number + 1) % Activity::kPeriods].number == number + 1;
  return {activity.busy_until > now && !listed ? 100u : 0u, 0};
}

}  // namespace sim
