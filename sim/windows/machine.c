#include "machine.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <windows.h>

// All processes share one table. The mutex is recursive, and passes on when its holder is killed.
static User* table;
static HANDLE mutex;

BOOL WINAPI DllMain(HINSTANCE library, DWORD reason, LPVOID reserved) {
  if (reason != DLL_PROCESS_ATTACH) return TRUE;
  mutex = CreateMutexA(NULL, FALSE, "gpuci-sim-mutex");
  HANDLE memory = CreateFileMappingA(INVALID_HANDLE_VALUE, NULL, PAGE_READWRITE, 0, kMostUsers * sizeof(User), "gpuci-sim-table");
  table = MapViewOfFile(memory, FILE_MAP_WRITE, 0, 0, 0);
  return mutex != NULL && table != NULL;
}

Machine describe_machine(void) {
  const char* text = getenv("GPUCI_SIM_WINDOWS");
  int cards, mib, desktop_mib;
  char model[8];
  if (text == NULL || sscanf(text, "%d %d %7s %d", &cards, &mib, model, &desktop_mib) != 4 || cards > kMostCards) {
    return (Machine){0};
  }
  return (Machine){cards, mib * MIB, desktop_mib * MIB, strcmp(model, "wddm") == 0};
}

// Returns 0 unless the process is running.
static uint64_t creation_time(uint32_t pid) {
  HANDLE process = OpenProcess(PROCESS_QUERY_LIMITED_INFORMATION | SYNCHRONIZE, FALSE, pid);
  if (process == NULL) return 0;
  FILETIME created = {0}, unused;
  if (WaitForSingleObject(process, 0) == WAIT_TIMEOUT) GetProcessTimes(process, &created, &unused, &unused, &unused);
  CloseHandle(process);
  return (uint64_t)created.dwHighDateTime << 32 | created.dwLowDateTime;
}

int list_users(int card, User users[kMostUsers]) {
  int count = 0;
  WaitForSingleObject(mutex, INFINITE);
  for (User* user = table; user < table + kMostUsers; user++) {
    if (user->pid == 0 || user->card != card) continue;
    if (creation_time(user->pid) == user->created) {
      users[count++] = *user;
    } else {
      user->pid = 0;
    }
  }
  ReleaseMutex(mutex);
  return count;
}

uint64_t used_bytes(int card) {
  Machine machine = describe_machine();
  User users[kMostUsers];
  uint64_t used = card == 0 ? machine.desktop : 0;
  for (int i = list_users(card, users); i-- > 0;) used += users[i].bytes;
  return min(used, machine.capacity);
}

// Returns NULL if the table is full.
static User* own_entry(int card) {
  User* vacant = NULL;
  for (User* user = table; user < table + kMostUsers; user++) {
    if (user->pid == GetCurrentProcessId() && user->card == card) return user;
    if (user->pid == 0) vacant = user;
  }
  if (vacant != NULL) *vacant = (User){GetCurrentProcessId(), creation_time(GetCurrentProcessId()), card, 0};
  return vacant;
}

bool charge(int card, int64_t bytes) {
  Machine machine = describe_machine();
  WaitForSingleObject(mutex, INFINITE);
  bool fits = used_bytes(card) + bytes <= machine.capacity || machine.wddm;
  User* user = fits ? own_entry(card) : NULL;
  if (user != NULL) user->bytes += bytes;
  ReleaseMutex(mutex);
  return user != NULL;
}
