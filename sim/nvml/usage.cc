// A card's memory, utilisation and processes.
#include <dirent.h>

#include <algorithm>
#include <cstdlib>

#include "sim/machine/activity.h"
#include "sim/machine/global_lock.h"
#include "sim/machine/readings.h"
#include "sim/machine/reporting.h"
#include "sim/machine/timing.h"
#include "sim/machine/usage.h"
#include "sim/nvml/call.h"

using namespace sim;

namespace {

// Linux gives out no PID this large, so the sum matches no process.
constexpr unsigned kHostPidBase = 1 << 22;

unsigned AnotherThread(int pid) {
  DIR* threads = opendir(("/proc/" + std::to_string(pid) + "/task").c_str());
  if (!threads) return pid;
  int found = pid;
  for (dirent* entry; found == pid && (entry = readdir(threads));) {
    if (int id = atoi(entry->d_name)) found = id;
  }
  closedir(threads);
  return found;
}

// Returns 0 for a process that this driver does not show.
unsigned ReportedPid(const Holder& holder) {
  const Reporting& reporting = ProcessReporting();
  if (reporting.hidden) return 0;
  if (reporting.one_process) return kHostPidBase;
  if (reporting.host_pids) return holder.pid ? kHostPidBase + holder.pid : 2 * kHostPidBase + holder.own_pid;
  if (holder.pid == 0 || holder.client == Client::kOutsider) return 0;
  return reporting.thread_ids ? AnotherThread(holder.pid) : holder.pid;
}

std::vector<nvmlProcessInfo_t> Processes(const Card& card, Client list) {
  std::vector<nvmlProcessInfo_t> processes;
  for (const Holder& holder : Holders(card)) {
    unsigned pid = ReportedPid(holder);
    if (!pid || list != (holder.client == Client::kOutsider ? Client::kCompute : holder.client)) continue;
    auto process = std::find_if(processes.begin(), processes.end(), [&](auto& p) { return p.pid == pid; });
    unsigned instance = holder.instance, compute_instance = holder.instance == kWholeCard ? ~0u : holder.compute_instance;
    if (process == processes.end()) process = processes.insert(process, {pid, 0, instance, compute_instance});
    if (!ProcessReporting().zero_memory) process->usedGpuMemory += holder.bytes;
    if (ProcessReporting().not_available) process->usedGpuMemory = NVML_VALUE_NOT_AVAILABLE;
  }
  return processes;
}

// Drivers 535.43 to 535.86 end each entry with a further field, and so write past an exact buffer.
void CopyWide(const std::vector<nvmlProcessInfo_t>& processes, void* buffer) {
  struct WideEntry {
    nvmlProcessInfo_t process;
    unsigned long long protected_memory;
  };
  static_assert(sizeof(WideEntry) == 32);
  auto* entry = static_cast<WideEntry*>(buffer);
  for (const nvmlProcessInfo_t& process : processes) *entry++ = {process, 0};
}

nvmlReturn_t List(const char* call, Client list, nvmlDevice_t device, unsigned* count, nvmlProcessInfo_t* infos) {
  return WithCard(call, device, count && (infos || *count == 0), [&](const Card& card) {
    HoldGlobalLock(Delays().list);
    std::vector<nvmlProcessInfo_t> processes = Processes(card, list);
    bool fits = processes.size() <= *count;
    *count = processes.size();
    if (!fits) return NVML_ERROR_INSUFFICIENT_SIZE;
    if (ProcessReporting().wide_entries) CopyWide(processes, infos);
    else std::copy(processes.begin(), processes.end(), infos);
    return NVML_SUCCESS;
  });
}

}  // namespace

nvmlReturn_t nvmlDeviceGetMemoryInfo(nvmlDevice_t device, nvmlMemory_t* memory) {
  return WithCard(__func__, device, memory, [&](const Card& card) {
    if (card.integrated) return NVML_ERROR_NOT_SUPPORTED;
    uint64_t used = Used(card) + card.reserved;
    CountReading(card);
    *memory = {card.total, card.total - used, used};
    return NVML_SUCCESS;
  });
}

nvmlReturn_t nvmlDeviceGetMemoryInfo_v2(nvmlDevice_t device, nvmlMemory_v2_t* memory) {
  return WithCard(__func__, device, memory, [&](const Card& card) {
    if (memory->version != nvmlMemory_v2) return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
    if (card.integrated) return NVML_ERROR_NOT_SUPPORTED;
    uint64_t used = Used(card);
    CountReading(card);
    *memory = {nvmlMemory_v2, card.total, card.reserved, card.Usable() - used, used};
    return NVML_SUCCESS;
  });
}

nvmlReturn_t nvmlDeviceGetUtilizationRates(nvmlDevice_t device, nvmlUtilization_t* rates) {
  return WithCard(__func__, device, rates, [&](const Card& card) {
    if (InMigMode(card)) return NVML_ERROR_NOT_SUPPORTED;
    Utilisation last = LastPeriod(card.index);
    *rates = {last.gpu, last.memory};
    return NVML_SUCCESS;
  });
}

nvmlReturn_t nvmlDeviceGetComputeRunningProcesses_v3(nvmlDevice_t device, unsigned* count, nvmlProcessInfo_t* infos) {
  return List(__func__, Client::kCompute, device, count, infos);
}

nvmlReturn_t nvmlDeviceGetGraphicsRunningProcesses_v3(nvmlDevice_t device, unsigned* count, nvmlProcessInfo_t* infos) {
  return List(__func__, Client::kGraphics, device, count, infos);
}

nvmlReturn_t nvmlDeviceGetMPSComputeRunningProcesses_v3(nvmlDevice_t device, unsigned* count, nvmlProcessInfo_t* infos) {
  return List(__func__, Client::kMps, device, count, infos);
}
