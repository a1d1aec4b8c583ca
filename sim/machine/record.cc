#include "sim/machine/record.h"

#include <fcntl.h>
#include <unistd.h>

#include <cstdio>
#include <cstring>

#include "sim/machine/clock.h"
#include "sim/machine/folder.h"

namespace sim {
namespace {

std::string Quote(const char* text) {
  std::string quoted = "\"";
  for (; *text; text++) {
    char escape[8] = {*text};
    if (*text == '"' || *text == '\\' || static_cast<unsigned char>(*text) < ' ') {
      snprintf(escape, sizeof escape, "\\u%04x", *text);
    }
    quoted += escape;
  }
  return quoted + '"';
}

std::string Field(const char* name, int64_t value) {
  return ",\"" + std::string(name) + "\":" + std::to_string(value);
}

}  // namespace

void Record(const char* event, const Slot& slot, uint64_t bytes, uint64_t card_used) {
  static const int fd = StateIsPrivate() ? OpenShared("record", O_WRONLY | O_APPEND) : -1;
  if (fd < 0) return;
  std::string line = "{\"event\":" + Quote(event) + ",\"test\":" + Quote(slot.label) +
                     Field("time_ns", Now(CLOCK_REALTIME)) + Field("context", slot.serial) +
                     Field("pid", slot.pid) + Field("card", slot.card) + Field("bytes", bytes) +
                     Field("held", slot.bytes) + Field("card_used", card_used) + "}\n";
  if (write(fd, line.data(), line.size()) < 0) Fatal(StatePath("record") + ": " + strerror(errno));
}

}  // namespace sim
