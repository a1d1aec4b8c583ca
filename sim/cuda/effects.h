// What follows from a write to memory: flipped bits, and launches that must be run again.
// None of this needs driver_mutex.
#pragma once

#include <string>
#include <vector>

#include "sim/cuda/memory.h"

namespace sim {

// Call it when work of that kind has made these accesses.
void AfterAccesses(const std::vector<Access>& accesses, const char* kind);

// Notes a repeatable launch that has just run. The key tells launches apart.
void RememberLaunch(const std::string& key, const std::vector<Access>& accesses);

// Whether the launch has run, and nothing has written to its memory since.
bool IsRepeat(const std::string& key);

void ForgetLaunches(const Span& written);

}  // namespace sim
