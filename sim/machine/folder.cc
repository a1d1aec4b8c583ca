#include "sim/machine/folder.h"

#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "sim/machine/clock.h"
#include "sim/machine/text.h"

namespace sim {
namespace {

constexpr char kVariable[] = "GPUCI_SIM_STATE";

int OpenOrCreate(const std::string& path, int flags) {
  int fd = open(path.c_str(), flags);
  if (fd >= 0 || errno != ENOENT) return fd;
  std::string folder = StatePath("");
  if (mkdir(folder.c_str(), 0777) == 0) chmod(folder.c_str(), 0777);
  fd = open(path.c_str(), flags | O_CREAT | O_EXCL, 0666);
  if (fd >= 0) fchmod(fd, 0666);
  return fd;
}

}  // namespace

std::string StatePath(const char* name) {
  // /dev/shm is the one writable folder that Bazel's sandboxes share.
  static const auto* folder = new std::string(Env(kVariable, "/dev/shm/gpuci-sim") + "/");
  return *folder + name;
}

bool StateIsPrivate() { return !Env(kVariable).empty(); }

int OpenShared(const char* name, int flags) {
  std::string path = StatePath(name);
  // Another user may be between creating the file and widening its mode.
  for (int tries = 0;; tries++) {
    int fd = OpenOrCreate(path, flags | O_CLOEXEC | O_NOFOLLOW);
    if (fd >= 0) return fd;
    if ((errno != EEXIST && errno != EACCES) || tries == 500) Fatal(path + ": " + strerror(errno));
    SleepUntil(Now() + kMillisecond);
  }
}

void* MapShared(int fd, size_t size) {
  bool large_enough = lseek(fd, 0, SEEK_END) >= static_cast<off_t>(size) || ftruncate(fd, size) == 0;
  void* memory = large_enough ? mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0) : MAP_FAILED;
  if (memory == MAP_FAILED) Fatal(StatePath("") + ": " + strerror(errno));
  return memory;
}

}  // namespace sim
