// Parsing of the simulated driver's settings. A setting that cannot be read ends the process with
// status 2: a test that ran on some other machine than the one it asked for would prove nothing.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace sim {

constexpr uint64_t kMiB = uint64_t{1} << 20;

[[noreturn]] void Fatal(const std::string& message);

// Returns the variable's value, or fallback when it is unset or empty.
std::string Env(const char* name, const std::string& fallback = "");

// Splits at any of the separators, trims each piece, and drops the empty ones.
std::vector<std::string> Split(const std::string& text, const char* separators);

bool StartsWith(const std::string& text, const std::string& prefix);

// A word of the form KEY or KEY=VALUE.
struct Option {
  explicit Option(const std::string& word);
  std::string key, value;
};

// Each takes the name of the setting that the text came from, for its error.
uint64_t ParseCount(const std::string& text, const std::string& source);
uint64_t ParseUpTo(const Option& option, uint64_t most, const std::string& source);
uint64_t ParseSize(const std::string& text, const std::string& source);
int64_t ParseDuration(const std::string& text, const std::string& source);  // In nanoseconds.
double ParsePositive(const std::string& text, const std::string& source);

}  // namespace sim
