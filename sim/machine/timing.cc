#include "sim/machine/timing.h"

#include "sim/machine/clock.h"
#include "sim/machine/text.h"

namespace sim {
namespace {

constexpr char kSource[] = "GPUCI_SIM_TIMING";

constexpr Timing kRealistic = {50 * kMillisecond, 5 * kMillisecond, 300 * kMillisecond, 200 * kMillisecond};

// Parses "realistic,list=30ms". A later word overrides an earlier one.
Timing Parse(const std::string& text) {
  Timing timing;
  for (const std::string& word : Split(text, ",")) {
    const auto [key, value] = Option(word);
    if (word == "realistic") timing = kRealistic;
    else if (word == "instant") timing = {};
    else if (key == "start") timing.start = ParseDuration(value, kSource);
    else if (key == "list") timing.list = ParseDuration(value, kSource);
    else if (key == "context") timing.context = ParseDuration(value, kSource);
    else if (key == "free") timing.free = ParseDuration(value, kSource);
    else if (key == "open") timing.open = ParseDuration(value, kSource);
    else Fatal(std::string(kSource) + ": unknown preset or delay \"" + word + "\"");
  }
  return timing;
}

}  // namespace

const Timing& Delays() {
  static const Timing timing = Parse(Env(kSource));
  return timing;
}

}  // namespace sim
