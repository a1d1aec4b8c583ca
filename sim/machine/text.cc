#include "sim/machine/text.h"

#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace sim {
namespace {

constexpr char kSpace[] = " \t\r\n";
constexpr char kDigits[] = "0123456789";

}  // namespace

void Fatal(const std::string& message) {
  fprintf(stderr, "simulated driver: %s\n", message.c_str());
  _exit(2);
}

std::string Env(const char* name, const std::string& fallback) {
  const char* value = getenv(name);
  return value && *value ? value : fallback;
}

std::vector<std::string> Split(const std::string& text, const char* separators) {
  std::vector<std::string> pieces;
  for (size_t start = 0, end; start < text.size(); start = end + 1) {
    end = std::min(text.find_first_of(separators, start), text.size());
    size_t first = text.find_first_not_of(kSpace, start);
    if (first >= end) continue;
    pieces.push_back(text.substr(first, text.find_last_not_of(kSpace, end - 1) + 1 - first));
  }
  return pieces;
}

bool StartsWith(const std::string& text, const std::string& prefix) {
  return text.compare(0, prefix.size(), prefix) == 0;
}

Option::Option(const std::string& word) {
  size_t equals = word.find('=');
  key = word.substr(0, equals);
  if (equals != std::string::npos) value = word.substr(equals + 1);
}

uint64_t ParseCount(const std::string& text, const std::string& source) {
  char* end;
  errno = 0;
  uint64_t count = strtoull(text.c_str(), &end, StartsWith(text, "0x") ? 16 : 10);
  if (text.find_first_of(kDigits) != 0 || *end || errno) {
    Fatal(source + ": \"" + text + "\" is not a whole number");
  }
  return count;
}

uint64_t ParseUpTo(const Option& option, uint64_t most, const std::string& source) {
  uint64_t count = ParseCount(option.value, source);
  if (count > most) Fatal(source + ": " + option.key + " is above " + std::to_string(most));
  return count;
}

uint64_t ParseSize(const std::string& text, const std::string& source) {
  size_t digits = std::min(text.find_first_not_of(kDigits), text.size());
  std::vector<std::string> rest = Split(text.substr(digits), "");
  int shift = 0;
  for (const char* unit : {"B", "KiB", "MiB", "GiB", "TiB"}) {
    if (digits > 0 && rest.size() == 1 && rest[0] == unit) {
      uint64_t count = ParseCount(text.substr(0, digits), source);
      if (count <= uint64_t{INT64_MAX} >> shift) return count << shift;
    }
    shift += 10;
  }
  Fatal(source + ": \"" + text + "\" is not a size such as 16GiB or 512MiB");
}

int64_t ParseDuration(const std::string& text, const std::string& source) {
  char* unit;
  double number = strtod(text.c_str(), &unit);
  double scale = strcmp(unit, "s") == 0 ? 1e9 : strcmp(unit, "ms") == 0 ? 1e6 : 0;
  if (text.find_first_of(kDigits) != 0 || scale == 0 || number > 1e6) {
    Fatal(source + ": \"" + text + "\" is not a duration such as 2s or 0.5ms");
  }
  return number * scale;
}

double ParsePositive(const std::string& text, const std::string& source) {
  char* end;
  double value = strtod(text.c_str(), &end);
  if (*end || !(value > 0 && value < 1e9)) {
    Fatal(source + ": \"" + text + "\" is not a positive number");
  }
  return value;
}

}  // namespace sim
