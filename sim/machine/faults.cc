#include "sim/machine/faults.h"

#include <fcntl.h>
#include <unistd.h>

#include "sim/machine/cards.h"
#include "sim/machine/clock.h"
#include "sim/machine/folder.h"
#include "sim/machine/text.h"

namespace sim {
namespace {

constexpr char kVariable[] = "GPUCI_SIM_FAULTS";

// CUDA and NVML give their unknown error the same number.
constexpr int kUnknownError = 999;

bool IsTransient(const Fault& fault) { return fault.after != 0 || fault.times != UINT64_MAX; }

// Returns how many calls have met the fault before this one. Each appends a byte to the fault's file.
uint64_t CountCall(const Fault& fault) {
  std::string name = "calls-" + std::to_string(std::hash<std::string>()(fault.line));
  int fd = OpenShared(name.c_str(), O_WRONLY | O_APPEND);
  if (write(fd, "", 1) != 1) Fatal(StatePath(name.c_str()) + " cannot be written");
  uint64_t before = lseek(fd, 0, SEEK_CUR) - 1;
  close(fd);
  return before;
}

bool IsKind(const std::string& word) {
  for (const char* kind : {"lost", "hang", "delay", "unsupported", "fail", "late-free", "throttle",
                           "pcie", "slow", "flip", "no-peer", "refuse-peer", "resident", "ecc", "old-ecc",
                           "remap-pending", "remap-failed", "retirement-pending", "recovery",
                           "nvlink-down", "fabric"}) {
    if (word == kind) return true;
  }
  return false;
}

int ParseCard(const std::string& text, const std::string& source) {
  uint64_t card = ParseCount(text, source);
  if (card >= Cards().size()) Fatal(source + ": there is no card " + text);
  return card;
}

FabricState ParseState(const std::string& text, const std::string& source) {
  if (text == "not-started") return FabricState::kNotStarted;
  if (text == "in-progress") return FabricState::kInProgress;
  if (text == "completed") return FabricState::kCompleted;
  Fatal(source + ": unknown fabric state \"" + text + "\"");
}

void Apply(const Option& option, const std::string& source, Fault& fault) {
  const auto& [key, value] = option;
  if (key == "card") fault.card = ParseCard(value, source);
  else if (key == "peer") fault.peer = ParseCard(value, source);
  else if (key == "call") fault.call = value;
  else if (key == "offset") fault.offset = ParseSize(value, source);
  else if (key == "size") fault.size = ParseSize(value, source);
  else if (key == "bit") fault.bit = ParseCount(value, source);
  else if (key == "code") fault.code = ParseCount(value, source);
  else if (key == "reasons") fault.reasons = ParseCount(value, source);
  else if (key == "count") fault.count = ParseCount(value, source);
  else if (key == "action") fault.action = ParseCount(value, source);
  else if (key == "mask") fault.mask = ParseCount(value, source);
  else if (key == "state") fault.state = ParseState(value, source);
  else if (key == "after") fault.after = ParseCount(value, source);
  else if (key == "times") fault.times = ParseCount(value, source);
  else if (key == "width") fault.width = ParseUpTo(option, kPcieWidth, source);
  else if (key == "generation") fault.generation = ParseUpTo(option, 6, source);
  else if (key == "ms") fault.duration = ParseUpTo(option, INT32_MAX, source) * kMillisecond;
  else if (key == "factor") fault.factor = ParsePositive(value, source);
  else Fatal(source + ": unknown fault option \"" + key + "\"");
}

void Parse(const std::string& text, const std::string& source, std::vector<Fault>& faults) {
  for (const std::string& line : Split(text, ";\r\n")) {
    std::vector<std::string> words = Split(line, " \t");
    if (!IsKind(words[0])) Fatal(source + ": unknown fault \"" + words[0] + "\"");
    Fault& fault = faults.emplace_back();
    fault.kind = words[0];
    fault.line = line;
    if (fault.kind == "fail") fault.code = kUnknownError;
    for (size_t i = 1; i < words.size(); i++) Apply(Option(words[i]), source, fault);
    if (IsTransient(fault) && fault.kind != "fail") Fatal(source + ": only \"fail\" takes after and times");
  }
}

std::string ReadIfPresent(const std::string& path) {
  std::string text;
  int fd = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (fd < 0) return text;
  char buffer[1024];
  for (ssize_t n; (n = read(fd, buffer, sizeof buffer)) > 0;) text.append(buffer, n);
  close(fd);
  return text;
}

bool Covers(int named, int card) { return named == kAnyCard || named == card; }

bool Matches(const Fault& fault, const char* kind, int card, const char* call) {
  return fault.kind == kind && Covers(fault.card, card) && StartsWith(call, fault.call);
}

}  // namespace

Faults::Faults() {
  Parse(Env(kVariable), kVariable, faults_);
  std::string path = StatePath("faults");
  Parse(ReadIfPresent(path), path, faults_);
}

std::vector<Fault> Faults::All(const char* kind, int card, const char* call) const {
  std::vector<Fault> found;
  for (const Fault& fault : faults_) {
    if (Matches(fault, kind, card, call)) found.push_back(fault);
  }
  return found;
}

const Fault* Faults::Find(const char* kind, int card, const char* call) const {
  for (const Fault& fault : faults_) {
    if (Matches(fault, kind, card, call)) return &fault;
  }
  return nullptr;
}

const Fault* Faults::FindPair(const char* kind, int card, int peer) const {
  for (const Fault& fault : faults_) {
    if (Matches(fault, kind, card, "") && Covers(fault.peer, peer)) return &fault;
  }
  return nullptr;
}

int Faults::Failure(int card, const char* call) const {
  for (const Fault& fault : All("fail", card, call)) {
    if (!IsTransient(fault)) return fault.code;
    uint64_t before = CountCall(fault);
    if (before >= fault.after && before - fault.after < fault.times) return fault.code;
  }
  return 0;
}

uint64_t Faults::Resident(int card) const {
  uint64_t bytes = 0;
  for (const Fault& fault : All("resident", card)) bytes += std::min(fault.size, Cards()[card].total);
  return bytes;
}

PcieLink Faults::Pcie(int card) const {
  PcieLink link = {kPcieGeneration, kPcieWidth};
  for (const Fault& fault : All("pcie", card)) {
    if (fault.generation) link.generation = fault.generation;
    if (fault.width) link.width = fault.width;
  }
  return link;
}

Faults WaitOutFaults(const char* call, int card) {
  Faults faults;
  if (const Fault* delay = faults.Find("delay", card, call)) SleepUntil(Now() + delay->duration);
  while (faults.Find("hang", card, call)) {
    SleepUntil(Now() + 5 * kMillisecond);
    faults = Faults();
  }
  return faults;
}

}  // namespace sim
