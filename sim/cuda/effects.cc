#include "sim/cuda/effects.h"

#include <algorithm>

namespace sim {
namespace {

std::mutex launches_mutex;

std::map<std::string, std::vector<Span>>& Launches() {
  static auto* launches = new std::map<std::string, std::vector<Span>>;
  return *launches;
}

void FlipBits(const Access& access, const Faults& faults, const char* kind) {
  for (const Fault& flip : faults.All("flip", access.card().index, kind)) {
    uint64_t byte = flip.offset + flip.bit / 8;
    if (byte - access.offset() >= access.bytes) continue;
    reinterpret_cast<unsigned char*>(access.allocation->address)[byte] ^= 1 << flip.bit % 8;
  }
}

}  // namespace

void AfterAccesses(const std::vector<Access>& accesses, const char* kind) {
  Faults faults;
  for (const Access& access : accesses) {
    if (!access.written || !access.OnDevice()) continue;
    ForgetLaunches(access);
    FlipBits(access, faults, kind);
  }
}

void RememberLaunch(const std::string& key, const std::vector<Access>& accesses) {
  Faults faults;
  for (const Access& access : accesses) {
    // The host writes to pinned memory unseen, and a faulty card must be read every time.
    if (!access.OnDevice() || !faults.All("flip", access.card().index, "kernel").empty()) return;
  }
  std::lock_guard<std::mutex> lock(launches_mutex);
  Launches()[key].assign(accesses.begin(), accesses.end());
}

bool IsRepeat(const std::string& key) {
  std::lock_guard<std::mutex> lock(launches_mutex);
  return Launches().count(key);
}

void ForgetLaunches(const Span& written) {
  auto overlaps = [&](const Span& span) {
    return span.address < written.address + written.bytes && written.address < span.address + span.bytes;
  };
  std::lock_guard<std::mutex> lock(launches_mutex);
  for (auto i = Launches().begin(); i != Launches().end();) {
    i = std::any_of(i->second.begin(), i->second.end(), overlaps) ? Launches().erase(i) : std::next(i);
  }
}

}  // namespace sim
