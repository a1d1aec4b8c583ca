// The ways in which real drivers report processes, chosen by GPUCI_SIM_PROCESSES.
//
// Several words may be joined with commas. A card's own count of used memory is true with all of them,
// and no process list includes managed memory. What the list holds, and where that happens:
//
//   local          this namespace's processes, with their memory (drivers from 565)
//   thread-ids     a thread's ID in place of its process's (drivers before 570.148)
//   zero-memory    0 bytes for every process (535.113 to 560, in a PID namespace)
//   host-pids      IDs that match nothing, outsiders included (up to 535.104, in a PID namespace)
//   not-available  2^64-1 bytes for every process (WDDM)
//   hidden         nothing (a sandbox that hides the list)
//   one-process    all clients as one process, whose ID matches nothing (gVisor)
//   wide-entries   entries of 32 bytes and not 24, which overrun an exact buffer (535.43 to 535.86)
#pragma once

namespace sim {

struct Reporting {
  bool host_pids = false;      // IDs that match nothing here; outsiders are listed too.
  bool zero_memory = false;    // Every process holds 0 bytes.
  bool thread_ids = false;     // A thread's ID stands for its process.
  bool not_available = false;  // Every process holds 2^64-1 bytes.
  bool hidden = false;         // The lists are empty.
  bool one_process = false;    // All clients are listed as one process, whose ID matches nothing here.
  bool wide_entries = false;   // Each entry takes 32 bytes, where the header has 24.

  // A real driver that behaves so.
  const char* driver_version = "575.57.08";
  int cuda_version = 12090;
};

const Reporting& ProcessReporting();

}  // namespace sim
