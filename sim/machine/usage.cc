#include "sim/machine/usage.h"

#include <unistd.h>

#include <cstdio>

#include "sim/machine/clock.h"
#include "sim/machine/faults.h"
#include "sim/machine/global_lock.h"
#include "sim/machine/record.h"
#include "sim/machine/timing.h"

namespace sim {
namespace {

struct UsedSlots {
  Slot* begin() const { return SharedTable().slots; }
  Slot* end() const { return begin() + SharedTable().slots_in_use; }
};

bool IsOn(const Slot& slot, int card, int instance) {
  return slot.state != SlotState::kEmpty && slot.card == card &&
         (instance == kWholeCard || slot.instance == instance);
}

uint64_t Sum(int card, int instance) {
  uint64_t used = 0;
  for (const Slot& slot : UsedSlots()) {
    if (IsOn(slot, card, instance)) used += slot.bytes;
  }
  return used;
}

void Note(const char* event, const Slot& slot, uint64_t bytes) {
  if (slot.client != Client::kUnlisted) Record(event, slot, bytes, Sum(slot.card, kWholeCard));
}

void Release(Slot& slot) {
  Note("release", slot, slot.bytes.exchange(0));
  slot.state = SlotState::kEmpty;
}

void MarkEnded(Slot& slot, const char* event) {
  slot.died = Now();
  slot.state = SlotState::kDead;
  Note(event, slot, 0);
}

bool HasDied(const Slot& slot) { return slot.state == SlotState::kLive && Owner(slot) == kNoOwner; }

bool IsDueForRelease(const Slot& slot) {
  if (slot.state != SlotState::kDead) return false;
  Faults faults;
  const Fault* late = faults.Find("late-free", slot.card);
  return Now() - slot.died >= (late ? late->duration : Delays().free);
}

void ReapLocked() {
  for (Slot& slot : UsedSlots()) {
    if (HasDied(slot)) MarkEnded(slot, "killed");
    if (IsDueForRelease(slot)) Release(slot);
  }
}

uint64_t InUse(const Card& card) { return Sum(card.index, card.instance) + Faults().Resident(card.index); }

bool Fits(const Card& card, uint64_t bytes) {
  return bytes <= card.Usable() && InUse(card) <= card.Usable() - bytes;
}

Client ThisClient() {
  std::string client = Env("GPUCI_SIM_CLIENT", "compute");
  if (client == "compute") return Client::kCompute;
  if (client == "graphics") return Client::kGraphics;
  if (client == "mps") return Client::kMps;
  if (client == "outsider") return Client::kOutsider;
  Fatal("GPUCI_SIM_CLIENT: unknown client \"" + client + "\"");
}

bool HasOtherProcess(const Card& card) {
  for (const Slot& slot : UsedSlots()) {
    bool is_context = slot.state == SlotState::kLive && slot.client != Client::kUnlisted;
    if (is_context && IsOn(slot, card.index, card.instance) && Owner(slot) != getpid()) return true;
  }
  return false;
}

Slot& ClaimSlot(const Card& card, Client client) {
  Table& table = SharedTable();
  for (int i = 0; i < Table::kSlots; i++) {
    Slot& slot = table.slots[i];
    if (slot.state != SlotState::kEmpty || !Own(slot)) continue;
    if (i >= table.slots_in_use) table.slots_in_use = i + 1;
    slot.bytes = slot.managed = 0;
    slot.compute_instance = card.compute_instance;
    slot.card = card.index;
    slot.instance = card.instance;
    slot.client = client;
    slot.pid = getpid();
    slot.serial = ++table.contexts_opened;
    std::string label = Env("GPUCI_SIM_LABEL", Env("GPUCI_TEST_NAME", Env("TEST_TARGET")));
    snprintf(slot.label, sizeof slot.label, "%s", label.c_str());
    return slot;
  }
  Fatal("more than " + std::to_string(Table::kSlots) + " contexts at once");
}

}  // namespace

void Reap() {
  for (const Slot& slot : UsedSlots()) {
    if (!HasDied(slot) && !IsDueForRelease(slot)) continue;
    TableLock lock;
    return ReapLocked();
  }
}

uint64_t Used(const Card& card) {
  Reap();
  // Without the lock, the sum can count both a free and the allocation that it made room for.
  return std::min(InUse(card), card.Usable());
}

std::vector<Holder> Holders(const Card& card) {
  Reap();
  std::vector<Holder> holders;
  for (const Slot& slot : UsedSlots()) {
    if (slot.state != SlotState::kLive || !IsOn(slot, card.index, card.instance)) continue;
    int pid = Owner(slot);
    uint64_t bytes = slot.bytes, managed = std::min<uint64_t>(slot.managed, bytes);
    if (pid != kNoOwner) holders.push_back({pid, slot.pid, slot.client, slot.instance, slot.compute_instance, bytes - managed});
  }
  return holders;
}

void ChargeInitialisation(const Card& card) {
  if (card.init == 0) return;
  TableLock lock;
  ReapLocked();
  if (!Fits(card, card.init)) return;
  Slot& slot = ClaimSlot(card, Client::kUnlisted);
  slot.bytes = card.init;
  slot.state = SlotState::kLive;
}

Opening OpenContext(const Card& card) {
  SleepFor(Delays().context);
  WaitForGlobalLock();
  TableLock lock;
  ReapLocked();
  if (card.mode == ComputeMode::kProhibited) return {nullptr, true};
  if (card.mode == ComputeMode::kExclusiveProcess && HasOtherProcess(card)) return {nullptr, true};
  Slot& slot = ClaimSlot(card, ThisClient());
  if (!Fits(card, card.context)) {
    Note("oom", slot, card.context);
    Disown(slot);
    return {};
  }
  slot.bytes = card.context;
  slot.state = SlotState::kLive;
  Note("open", slot, card.context);
  return {&slot};
}

void CloseContext(Slot& slot, uint64_t leaked) {
  TableLock lock;
  if (leaked) Note("leak", slot, leaked);
  Note("close", slot, 0);
  Release(slot);
  Disown(slot);
}

void AbandonContext(Slot& slot) {
  TableLock lock;
  MarkEnded(slot, "exit");
  ReapLocked();
}

bool Charge(Slot& slot, const Card& card, uint64_t bytes, bool managed) {
  WaitForGlobalLock();
  TableLock lock;
  ReapLocked();
  bool fits = Fits(card, bytes);
  if (fits && managed) slot.managed += bytes;
  if (fits) slot.bytes += bytes;
  Note(fits ? "alloc" : "oom", slot, bytes);
  return fits;
}

void Refund(Slot& slot, uint64_t bytes, bool managed) {
  TableLock lock;
  slot.bytes -= bytes;
  if (managed) slot.managed -= bytes;
  Note("free", slot, bytes);
}

}  // namespace sim
