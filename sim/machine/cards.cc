#include "sim/machine/cards.h"

#include <cstdio>

namespace sim {
namespace {

constexpr char kSource[] = "GPUCI_SIM_CARDS";

// Parses "0-11+24-35".
std::vector<unsigned> ParseCpus(const std::string& text) {
  std::vector<unsigned> cpus;
  for (const std::string& range : Split(text, "+")) {
    size_t dash = range.find('-');
    uint64_t last = ParseUpTo(Option("cpus=" + range.substr(dash + 1)), 4095, kSource);
    for (uint64_t cpu = ParseCount(range.substr(0, dash), kSource); cpu <= last; cpu++) {
      cpus.push_back(cpu);
    }
  }
  return cpus;
}

void Apply(const Option& option, Card& card) {
  const auto& [key, value] = option;
  if (key == "name") card.name = "Simulated " + value;
  else if (key == "reserved") card.reserved = ParseSize(value, kSource);
  else if (key == "context") card.context = ParseSize(value, kSource);
  else if (key == "init") card.init = ParseSize(value, kSource);
  else if (key == "l2") card.l2 = ParseSize(value, kSource);
  else if (key == "bandwidth") card.bandwidth = ParsePositive(value, kSource);
  else if (key == "integrated") card.integrated = true;
  else if (key == "exclusive-process") card.mode = ComputeMode::kExclusiveProcess;
  else if (key == "prohibited") card.mode = ComputeMode::kProhibited;
  else if (key == "compute-instances") card.compute_instances = ParseUpTo(option, 7, kSource);
  else if (key == "idle-nvlinks") card.idle_nvlinks = ParseUpTo(option, 18, kSource);
  else if (key == "mig") card.instances.resize(ParseUpTo(option, 7, kSource));
  else if (key == "bus") card.bus = ParseUpTo(option, 255, kSource);
  else if (key == "numa") card.numa = value == "none" ? -1 : ParseUpTo(option, 63, kSource);
  else if (key == "cpus") card.cpus = ParseCpus(value);
  else Fatal(std::string(kSource) + ": unknown card option \"" + key + "\"");
}

// UUIDs differ early, so that short prefixes are unique, and do not sort in the cards' order.
std::string Uuid(const char* kind, int index, int instance) {
  char uuid[48];
  unsigned serial = index * 8 + instance + 1;
  snprintf(uuid, sizeof uuid, "%s-%08x-5151-4a7e-8d00-%012x", kind, (serial + 5) * 0x9e3779b1u, serial);
  return uuid;
}

void Partition(Card& card) {
  std::vector<Card> instances;
  instances.swap(card.instances);
  size_t gpu_instances = instances.size();
  instances.resize(gpu_instances * card.compute_instances);
  if (instances.size() > 7) Fatal(std::string(kSource) + ": a card has at most 7 MIG devices");
  for (size_t i = 0; i < instances.size(); i++) {
    Card& part = instances[i] = card;
    part.instance = i / card.compute_instances;
    part.compute_instance = i % card.compute_instances;
    part.total = card.Usable() / gpu_instances / kMiB * kMiB;
    part.reserved = 0;
    part.name += (card.compute_instances > 1 ? " MIG 1c." : " MIG ") + std::to_string(card.compute_instances) + "g." +
                 std::to_string((part.total / kMiB + 512) / 1024) + "gb";
    part.uuid = Uuid("MIG", card.index, i);
  }
  card.instances.swap(instances);
}

// Parses "SIZE[:OPTION]...".
Card ParseCard(const std::string& text, int index) {
  std::vector<std::string> words = Split(text, ":");
  Card card;
  card.index = index;
  card.bus = 0x10 + index;
  card.cpus = {0, 1};
  card.uuid = Uuid("GPU", index, kWholeCard);
  card.total = ParseSize(words.empty() ? "" : words[0], kSource);
  uint64_t mib = card.total / kMiB;
  // The overheads shrink with a small card, so that tests can use cards that fit in host memory.
  card.reserved = std::min<uint64_t>(256, mib / 64) * kMiB;
  card.context = std::min<uint64_t>(128, mib / 16) * kMiB;
  card.name = "Simulated GPU " + (mib % 1024 ? std::to_string(mib) + "MiB" : std::to_string(mib / 1024) + "GiB");
  for (size_t i = 1; i < words.size(); i++) Apply(Option(words[i]), card);
  if (card.reserved >= card.total) {
    Fatal(std::string(kSource) + ": \"" + text + "\" is no larger than its reserved memory");
  }
  Partition(card);
  return card;
}

std::vector<Card> ParseCards(const std::string& text) {
  std::vector<Card> cards;
  if (text == "none") return cards;
  for (std::string entry : Split(text, ",")) {
    uint64_t copies = 1;
    size_t digits = entry.find_first_not_of("0123456789");
    if (digits != std::string::npos && entry[digits] == 'x') {
      copies = ParseCount(entry.substr(0, digits), kSource);
      entry.erase(0, digits + 1);
    }
    if (copies > kMaxCards - cards.size()) {
      Fatal(std::string(kSource) + ": more than " + std::to_string(kMaxCards) + " cards");
    }
    while (copies--) cards.push_back(ParseCard(entry, cards.size()));
  }
  return cards;
}

}  // namespace

const std::vector<Card>& Cards() {
  static const auto* cards = new std::vector<Card>(ParseCards(Env(kSource, "2x16GiB")));
  return *cards;
}

}  // namespace sim
