// Lets a test hold memory until it has been measured, however busy the host is. With
// GPUCI_SIM_AWAIT_READING=1, an allocation returns only once NVML has reported its card's used memory.
#pragma once

#include "sim/machine/cards.h"

namespace sim {

// Counts a reading of the card's used memory that has just been taken.
void CountReading(const Card& card);

// Waits for a reading that includes all that is allocated now, if this process is set to.
void AwaitReading(const Card& card);

}  // namespace sim
