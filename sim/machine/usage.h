// The cards' memory, shared between processes. Every function first frees the memory of ended processes.
#pragma once

#include <cstdint>
#include <vector>

#include "sim/machine/table.h"

namespace sim {

// Frees the memory of processes that have ended.
void Reap();

// The bytes that contexts and "resident" faults hold on a card, without what the driver reserves.
uint64_t Used(const Card& card);

struct Holder {
  int pid;  // In this namespace; 0 if it has none here.
  int own_pid;
  Client client;
  int instance, compute_instance;
  uint64_t bytes;  // Without managed memory.
};

// The live contexts on a card.
std::vector<Holder> Holders(const Card& card);

// Charges this process the memory that cuInit takes on a visible card, until the process ends.
void ChargeInitialisation(const Card& card);

struct Opening {
  Slot* slot = nullptr;  // Null if the card has no room, or is taken.
  bool taken = false;    // The card's compute mode refuses this process.
};

// Charges a new context to this process.
Opening OpenContext(const Card& card);

// leaked counts the streams, events, modules and allocations that were never given back.
void CloseContext(Slot& slot, uint64_t leaked);

// Gives up a context because the process is ending. Its memory may be freed late.
void AbandonContext(Slot& slot);

// Returns false when the card has no room.
bool Charge(Slot& slot, const Card& card, uint64_t bytes, bool managed);
void Refund(Slot& slot, uint64_t bytes, bool managed);

}  // namespace sim
