#include "sim/machine/table.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "sim/machine/folder.h"

// Unlike F_GETLK it also sees this process's own locks. glibc 2.17 does not name it.
#ifndef F_OFD_GETLK
#define F_OFD_GETLK 36
#endif

namespace sim {
namespace {

// The number changes with the layout: the default folder outlives a build.
constexpr char kName[] = "contexts.2";

std::mutex table_mutex;

[[noreturn]] void Fail() { Fatal(StatePath(kName) + ": " + strerror(errno)); }

// Never closed: closing any descriptor of the file would drop all of this process's locks.
int TableFile() {
  static const int fd = OpenShared(kName, O_RDWR);
  return fd;
}

struct flock ByteOf(const Slot& slot, short type) {
  struct flock lock = {};
  lock.l_type = type;
  lock.l_start = &slot - SharedTable().slots;
  lock.l_len = 1;
  return lock;
}

}  // namespace

Table& SharedTable() {
  static auto* table = static_cast<Table*>(MapShared(TableFile(), sizeof(Table)));
  return *table;
}

TableLock::TableLock() : threads_(table_mutex) {
  while (flock(TableFile(), LOCK_EX)) {
    if (errno != EINTR) Fail();
  }
}

TableLock::~TableLock() { flock(TableFile(), LOCK_UN); }

bool Own(const Slot& slot) {
  struct flock lock = ByteOf(slot, F_WRLCK);
  return fcntl(TableFile(), F_SETLK, &lock) == 0;
}

void Disown(const Slot& slot) {
  struct flock lock = ByteOf(slot, F_UNLCK);
  fcntl(TableFile(), F_SETLK, &lock);
}

int Owner(const Slot& slot) {
  struct flock lock = ByteOf(slot, F_WRLCK);
  if (fcntl(TableFile(), F_OFD_GETLK, &lock)) Fail();
  return lock.l_type == F_UNLCK ? kNoOwner : lock.l_pid;
}

}  // namespace sim
