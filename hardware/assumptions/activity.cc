// What NVML says of the processes on a card and of how busy it is.
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <set>

#include "hardware/assumptions/cards.h"

namespace {

// Drivers 535.43 to 535.86 write entries of 32 bytes.
bool HasWideEntries() {
  char version[NVML_SYSTEM_DRIVER_VERSION_BUFFER_SIZE];
  int minor;
  OK(nvmlSystemGetDriverVersion(version, sizeof version));
  return sscanf(version, "535.%d", &minor) == 1 && minor >= 43 && minor <= 86;
}

std::vector<nvmlProcessInfo_t> Processes(nvmlDevice_t card) {
  std::vector<nvmlProcessInfo_t> processes(256);
  unsigned count = processes.size() / 2;
  NeedSupport(nvmlDeviceGetComputeRunningProcesses(card, &count, processes.data()));
  if (HasWideEntries()) {
    for (size_t i = 0; i < count; i++) memmove(&processes[i], reinterpret_cast<char*>(processes.data()) + 32 * i, sizeof processes[i]);
  }
  processes.resize(count);
  return processes;
}

// Puts this process on the card, and notes in GPUCI_SIM_PROCESSES's words how it is listed.
void ExpectKnownReporting() {
  nvmlDevice_t card = MeteredCard();
  double idle = SettledMiB(card);
  std::vector<nvmlProcessInfo_t> before = Processes(card);
  use_card(0);
  Allocate(256 * MIB);
  double rise = SettledMiB(card) - idle;
  for (const nvmlProcessInfo_t& process : Processes(card)) {
    if (std::any_of(before.begin(), before.end(), [&](auto& other) { return other.pid == process.pid; })) continue;
    // /proc may be another namespace's, and would then take a host's ID for a thread's.
    bool is_thread = syscall(SYS_tgkill, getpid(), process.pid, 0) == 0;
    bool unknown = process.usedGpuMemory == static_cast<unsigned long long>(NVML_VALUE_NOT_AVAILABLE);
    Note("reports as %s%s", process.pid == unsigned(getpid()) ? "local" : is_thread ? "thread-ids" : "host-pids",
         unknown ? ",not-available" : process.usedGpuMemory == 0 ? ",zero-memory" : "");
    if (!unknown && process.usedGpuMemory != 0) EXPECT_WITHIN(process.usedGpuMemory / MIB, rise - 32, rise + 32);
    return;
  }
  Note("reports as hidden");
}

unsigned Utilisation(nvmlDevice_t card) {
  nvmlUtilization_t rates;
  NeedSupport(nvmlDeviceGetUtilizationRates(card, &rates));
  return rates.gpu;
}

double MedianMicroseconds(int calls, const std::function<void()>& call) {
  std::vector<double> times;
  while (calls--) {
    double start = Seconds();
    call();
    times.push_back((Seconds() - start) * 1e6);
  }
  std::sort(times.begin(), times.end());
  return times[times.size() / 2];
}

}  // namespace

ASSUME(processes_reported, "A process is listed in one of the modelled ways, and any memory figure is true") {
  ExpectKnownReporting();
}

ASSUME(processes_in_namespace, "The same holds inside a new PID namespace, as in a container or Bazel's sandbox") {
  if (unshare(CLONE_NEWPID) != 0 && unshare(CLONE_NEWUSER | CLONE_NEWPID) != 0) Skip("cannot make a PID namespace");
  Child(ExpectKnownReporting).Run();
}

ASSUME(processes_need_context, "A process is not listed before it has a context, and a short list says its size") {
  Child other([] { use_card(0); });
  size_t idle = Processes(NvmlCard()).size();
  for (const nvmlProcessInfo_t& process : Processes(NvmlCard())) EXPECT(process.pid != unsigned(getpid()));
  other.Run();
  if (Processes(NvmlCard()).size() == idle) Skip("processes are hidden");
  unsigned count = 0;
  EXPECT_EQ(nvmlDeviceGetComputeRunningProcesses(NvmlCard(), &count, nullptr), NVML_ERROR_INSUFFICIENT_SIZE);
  EXPECT(count > idle);
}

ASSUME(processes_apart, "Each process is listed once with its own memory, and as neither graphics nor MPS") {
  Child other([] {
    use_card(0);
    Allocate(1024 * MIB);
  });
  nvmlDevice_t card = NvmlCard();
  auto others = [&] {
    unsigned graphics = 0, mps = 0;
    nvmlDeviceGetGraphicsRunningProcesses(card, &graphics, nullptr);
    nvmlDeviceGetMPSComputeRunningProcesses(card, &mps, nullptr);
    return graphics + mps;
  };
  size_t idle = Processes(card).size(), idle_others = others();
  other.Run();
  use_card(0);
  EXPECT_EQ(others(), idle_others);
  std::vector<nvmlProcessInfo_t> processes = Processes(card);
  if (processes.size() == idle) Skip("processes are hidden");
  // Under gVisor the driver has one client, the sandbox itself, and may list it once for each context.
  std::set<unsigned> pids;
  for (const nvmlProcessInfo_t& process : processes) pids.insert(process.pid);
  if (pids.size() == idle + 1) Skip("all processes are listed as one, as under gVisor");
  EXPECT_EQ(processes.size(), idle + 2);
  auto mib_of = [&](unsigned pid) -> double {
    for (const nvmlProcessInfo_t& process : processes) {
      if (process.pid == pid && process.usedGpuMemory < uint64_t{1} << 60) return process.usedGpuMemory / MIB;
    }
    return 0;
  };
  if (mib_of(getpid()) > 0) EXPECT_WITHIN(mib_of(other.pid()) - mib_of(getpid()), 1024 - 32, 1024 + 32);
}

ASSUME(processes_without_managed, "Managed memory that the card has written counts for the card, but not for its process") {
  nvmlDevice_t card = MeteredCard();
  use_card(0);
  if (!Attribute(CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY)) Skip("the card has no managed memory");
  auto listed_mib = [&] {
    double sum = 0;
    for (const nvmlProcessInfo_t& process : Processes(card)) sum += process.usedGpuMemory / MIB;
    return sum;
  };
  double used = SettledMiB(card), listed = listed_mib();
  CUdeviceptr buffer;
  OK(cuMemAllocManaged(&buffer, 128 * MIB, CU_MEM_ATTACH_GLOBAL));
  OK(cuMemsetD8(buffer, 0, 128 * MIB));
  OK(cuCtxSynchronize());
  EXPECT_WITHIN(SettledMiB(card) - used, 128, 128 + 32);
  EXPECT_WITHIN(listed_mib() - listed, 0, 32);
}

ASSUME(compute_mode, "A second process gets a context unless the compute mode is exclusive, and then error 46") {
  Child second([] {
    CUcontext context;
    nvmlComputeMode_t mode;
    OK(nvmlDeviceGetComputeMode(WholeCard(), &mode));
    bool exclusive = mode == NVML_COMPUTEMODE_EXCLUSIVE_PROCESS;
    Note("%s", exclusive ? "exclusive" : "not exclusive");
    EXPECT_EQ(Attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_MODE), mode);
    EXPECT_EQ(cuDevicePrimaryCtxRetain(&context, 0), (exclusive ? CUDA_ERROR_DEVICE_UNAVAILABLE : CUDA_SUCCESS));
  });
  use_card(0);
  second.Run();
}

ASSUME(utilisation_memory, "Copies within the card read as a busy card with busy memory") {
  nvmlDevice_t card = WholeCard();
  use_card(0);
  size_t least = LargerThanCache(), most = std::min(FreeBytes() / 3, 64 * least);
  CUdeviceptr from = Allocate(most), to = Allocate(most);
  nvmlUtilization_t rates;
  double start = Seconds();
  Eventually("busy memory", [&] {
    // A slow host cannot queue small copies as fast as the card makes them, so they double each second.
    size_t bytes = std::min(most, least << static_cast<int>(Seconds() - start));
    // The copies are never waited for, so that the simulation does not have to make them.
    for (int i = 0; i < 32; i++) OK(cuMemcpyDtoDAsync(to, from, bytes, nullptr));
    NeedSupport(nvmlDeviceGetUtilizationRates(card, &rates));
    return rates.gpu >= 20 && rates.memory >= 20;
  });
  Note("first at %u%% and %u%%", rates.gpu, rates.memory);
}

ASSUME(utilisation, "One running thread reads as a busy card, and memory alone as an idle one") {
  nvmlDevice_t card = WholeCard();
  use_card(0);
  Allocate(256 * MIB);
  Eventually("an idle card", [&] { return Utilisation(card) == 0; });
  double rise = Eventually("a busy card", [&] {
    if (cuStreamQuery(nullptr) == CUDA_SUCCESS) Spin(nullptr, 400 * MILLISECOND);
    return Utilisation(card) >= 90;
  });
  OK(cuCtxSynchronize());
  double fall = Eventually("an idle card again", [&] { return Utilisation(card) == 0; });
  Note("busy after %.0f ms, idle after %.0f ms", rise * 1e3, fall * 1e3);
}

ASSUME(kernels_take_turns, "The kernels of two processes take turns on a card") {
  constexpr int64_t kWork = 200 * MILLISECOND;
  int ready[2], go[2];
  char byte = 0;
  REQUIRE(pipe(ready) == 0 && pipe(go) == 0);
  Child other([&] {
    use_card(0);
    keep_busy(1);
    EXPECT(write(ready[1], &byte, 1) == 1 && read(go[0], &byte, 1) == 1);
    keep_busy(kWork);
  });
  close(ready[1]);
  other.Start();
  use_card(0);
  keep_busy(1);
  REQUIRE(read(ready[0], &byte, 1) == 1);
  double start = Seconds();
  EXPECT(write(go[1], &byte, 1) == 1);
  keep_busy(kWork);
  other.AwaitBody();
  double ratio = (Seconds() - start) * 1e9 / kWork;
  Note("two take %.2f times as long as one", ratio);
  EXPECT(ratio > 1.6);
}

ASSUME(polling, "Device memory and the process list can be polled beside a running kernel") {
  nvmlDevice_t card = MeteredCard();
  use_card(0);
  Spin(nullptr, 100 * MILLISECOND);
  Note("memory info takes %.1f us", MedianMicroseconds(201, [&] { UsedMiB(card); }));
  Note("a process list %.1f us", MedianMicroseconds(21, [&] { Processes(card); }));
  OK(cuCtxSynchronize());
}
