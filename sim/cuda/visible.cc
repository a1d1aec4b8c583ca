#include "sim/cuda/visible.h"

#include <algorithm>
#include <cstdlib>

namespace sim {
namespace {

using CardList = std::vector<const Card*>;

CardList Ordered() {
  CardList cards;
  for (const Card& card : Cards()) cards.push_back(&card);
  bool by_bus = Env("CUDA_DEVICE_ORDER") == "PCI_BUS_ID";
  std::sort(cards.begin(), cards.end(), [&](const Card* a, const Card* b) {
    return by_bus || a->bandwidth == b->bandwidth ? a->bus < b->bus : a->bandwidth > b->bandwidth;
  });
  return cards;
}

// Returns null for an entry that names no card, or more than one.
const Card* Named(const std::string& entry, const CardList& cards) {
  if (!StartsWith(entry, "GPU-") && !StartsWith(entry, "MIG-")) {
    char* end;
    unsigned long index = strtoul(entry.c_str(), &end, 10);
    return end != entry.c_str() && index < cards.size() ? cards[index] : nullptr;
  }
  CardList matches;
  for (const Card* card : cards) {
    if (StartsWith(card->uuid, entry)) matches.push_back(card);
    for (const Card& instance : card->instances) {
      if (StartsWith(instance.uuid, entry)) matches.push_back(&instance);
    }
  }
  return matches.size() == 1 ? matches[0] : nullptr;
}

// The list ends at its first invalid entry.
CardList Masked(const std::string& mask, const CardList& cards) {
  CardList visible;
  for (size_t start = 0, end; start < mask.size(); start = end + 1) {
    end = std::min(mask.find(',', start), mask.size());
    const Card* card = Named(mask.substr(start, end - start), cards);
    if (!card) break;
    visible.push_back(card);
  }
  return visible;
}

// A process that is given any MIG instance sees that one alone.
const Card* FirstInstance(const CardList& cards) {
  for (const Card* card : cards) {
    if (card->instance != kWholeCard) return card;
    if (!card->instances.empty()) return &card->instances[0];
  }
  return nullptr;
}

}  // namespace

CUresult VisibleCards(CardList& visible) {
  const char* mask = getenv("CUDA_VISIBLE_DEVICES");
  CardList cards = mask ? Masked(mask, Ordered()) : Ordered();
  for (const Card* card : cards) {
    if (std::count(cards.begin(), cards.end(), card) > 1) return CUDA_ERROR_INVALID_DEVICE;
  }
  const Card* instance = FirstInstance(cards);
  visible = instance ? CardList{instance} : cards;
  return visible.empty() ? CUDA_ERROR_NO_DEVICE : CUDA_SUCCESS;
}

}  // namespace sim
