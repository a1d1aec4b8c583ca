#include "sim/machine/readings.h"

#include "sim/machine/clock.h"
#include "sim/machine/table.h"
#include "sim/machine/text.h"

namespace sim {

void CountReading(const Card& card) { SharedTable().readings[card.index]++; }

void AwaitReading(const Card& card) {
  static const bool awaits = Env("GPUCI_SIM_AWAIT_READING") == "1";
  if (!awaits) return;
  // The next reading to be counted may have been taken already, so this waits for two.
  const auto& readings = SharedTable().readings[card.index];
  for (uint64_t enough = readings + 2; readings < enough;) SleepFor(kMillisecond);
}

}  // namespace sim
