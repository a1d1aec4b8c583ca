// The ways in which real drivers report processes, chosen by GPUCI_SIM_PROCESSES.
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
