// The simulated machine behind nvml.dll and nvcuda.dll. examples/windows builds both with MinGW.
//
// GPUCI_SIM_WINDOWS describes it as "CARDS MIB MODEL DESKTOP_MIB", such as "2 8192 wddm 1200". The
// desktop is resident on card 0. Under the model "tcc" an allocation that does not fit fails; under
// "wddm" it succeeds, and the card reads as full.
#ifndef GPUCI_SIM_WINDOWS_MACHINE_H_
#define GPUCI_SIM_WINDOWS_MACHINE_H_

#include <stdbool.h>
#include <stdint.h>

#define MIB (1ull << 20)
#define UUID_FORMAT "GPU-%08x-0000-0000-0000-000000000000"

enum { kMostCards = 8, kMostUsers = 256 };

typedef struct {
  int cards;  // 0 if the description is missing or malformed
  uint64_t capacity, desktop;
  bool wddm;
} Machine;

// A process's memory on one card. It is freed when the process ends, however that happens.
typedef struct {
  uint32_t pid;
  uint64_t created;  // tells the process from a later one with the same ID
  int card;
  uint64_t bytes;
} User;

Machine describe_machine(void);

// Fills in the card's users, and returns how many there are.
int list_users(int card, User users[kMostUsers]);

uint64_t used_bytes(int card);

// Changes this process's memory on a card. Returns false if the card has no room.
bool charge(int card, int64_t bytes);

#endif  // GPUCI_SIM_WINDOWS_MACHINE_H_
