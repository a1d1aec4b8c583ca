// What every call of the simulated NVML has in common: handles, checks and faults.
#pragma once

// The older versions of each call are defined too, under their own names.
#define NVML_NO_UNVERSIONED_FUNC_DEFS
#include <nvml.h>

#include <atomic>
#include <string>

#include "sim/machine/cards.h"
#include "sim/machine/faults.h"

namespace sim {

// How many more times nvmlInit has been called than nvmlShutdown.
extern std::atomic<int> nvml_users;

inline nvmlDevice_t HandleOf(const Card& card) {
  return reinterpret_cast<nvmlDevice_t>(const_cast<Card*>(&card));
}

// Returns null for a handle that this library did not give out.
const Card* CardOf(nvmlDevice_t handle);

// Returns the error with which a fault ends the call, if any. It may not return for a long time.
nvmlReturn_t Inject(const char* call, int card);

// Inject, after checking that the library is initialised and that the arguments are valid.
nvmlReturn_t Enter(const char* call, int card, bool valid);

// Runs body on the handle's card, unless Enter returns an error.
template <typename Body>
nvmlReturn_t WithCard(const char* call, nvmlDevice_t handle, bool valid, Body body) {
  const Card* card = CardOf(handle);
  if (nvmlReturn_t error = Enter(call, card ? card->index : kAnyCard, card && valid)) return error;
  return body(*card);
}

// Implements a call that stores one property of a card.
template <typename T, typename Property>
nvmlReturn_t Get(const char* call, nvmlDevice_t handle, T* out, Property property) {
  return WithCard(call, handle, out, [&](const Card& card) {
    *out = property(card);
    return NVML_SUCCESS;
  });
}

nvmlReturn_t CopyText(const std::string& text, char* out, unsigned length);

nvmlPciInfo_t PciInfo(unsigned bus);

inline bool InMigMode(const Card& card) { return !card.instances.empty() || card.instance != kWholeCard; }

}  // namespace sim
