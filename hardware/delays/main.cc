// Measures how slow the driver is when several processes use one card at once.
//
//   CUDA_VISIBLE_DEVICES=UUID delays UUID PROCESSES
//
// The processes go through each stage together: they start NVML, start CUDA, create a context, read
// the process list, and exit. The output is one JSON object with each process's times in
// milliseconds, the memory that the contexts took, and how long it stayed in use after the last exit.
#include <nvml.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <optional>
#include <utility>
#include <vector>

#include "cuda/example/example.h"

namespace {

constexpr int kMostProcesses = 64, kListsPerProcess = 5;
constexpr double kSlackMiB = 4, kLongestFreeMs = 10'000;

enum Stage { kNvmlStart, kCudaStart, kContext, kList, kStages };
constexpr const char* kStageNames[kStages] = {"nvml_start_ms", "cuda_start_ms", "context_ms", "list_ms"};

struct Shared {
  pthread_barrier_t barrier;  // For the children and the parent.
  double milliseconds[kStages][kMostProcesses];
};

double NowMs() {
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

void CheckNvml(nvmlReturn_t result, const char* what) {
  if (result == NVML_SUCCESS) return;
  fprintf(stderr, "%s: %s\n", what, nvmlErrorString(result));
  exit(1);
}

nvmlDevice_t OpenCard(const char* uuid) {
  nvmlDevice_t card;
  CheckNvml(nvmlInit(), "starting NVML");
  CheckNvml(nvmlDeviceGetHandleByUUID(uuid, &card), "opening the card");
  return card;
}

void ReadLists(nvmlDevice_t card) {
  // Half of the buffer is spare, for the drivers whose entries are longer than the header's.
  std::vector<nvmlProcessInfo_t> processes(1024);
  for (int i = 0; i < kListsPerProcess; i++) {
    unsigned count = processes.size() / 2;
    // A refusal takes time too, and a sampler would pay it.
    nvmlDeviceGetComputeRunningProcesses(card, &count, processes.data());
  }
}

[[noreturn]] void RunChild(Shared& shared, int index, const char* uuid) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  auto time = [&](Stage stage, auto work) {
    pthread_barrier_wait(&shared.barrier);
    double start = NowMs();
    work();
    shared.milliseconds[stage][index] = NowMs() - start;
  };
  nvmlDevice_t card;
  time(kNvmlStart, [&] { card = OpenCard(uuid); });
  time(kCudaStart, [] { CHECK(cuInit(0)); });
  time(kContext, [] { use_card(0); });
  time(kList, [&] { ReadLists(card); });
  shared.milliseconds[kList][index] /= kListsPerProcess;
  pthread_barrier_wait(&shared.barrier);
  exit(0);
}

// An integrated GPU has no such figure.
std::optional<double> UsedMiB(nvmlDevice_t card) {
  nvmlMemory_t memory;
  if (nvmlDeviceGetMemoryInfo(card, &memory) != NVML_SUCCESS) return std::nullopt;
  return static_cast<double>(memory.used) / MIB;
}

// Waits for the memory of earlier programs to be freed.
std::optional<double> IdleMiB(nvmlDevice_t card) {
  std::optional<double> used = UsedMiB(card);
  do hold(300 * MILLISECOND);
  while (std::exchange(used, UsedMiB(card)) > used);
  return used;
}

// A child that fails has printed why, and would leave the others at a barrier for ever.
void ExitIfChildFailed(int, siginfo_t* child, void*) {
  if (child->si_code != CLD_EXITED || child->si_status != 0) _exit(1);
}

Shared& MakeShared(int processes) {
  void* memory = mmap(nullptr, sizeof(Shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) perror("mmap"), exit(1);
  Shared& shared = *static_cast<Shared*>(memory);
  pthread_barrierattr_t attributes;
  pthread_barrierattr_init(&attributes);
  pthread_barrierattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
  pthread_barrier_init(&shared.barrier, &attributes, processes + 1);
  return shared;
}

void StartChildren(Shared& shared, int processes, const char* uuid) {
  struct sigaction action = {};
  action.sa_sigaction = ExitIfChildFailed;
  action.sa_flags = SA_SIGINFO | SA_RESTART | SA_NOCLDSTOP;
  sigaction(SIGCHLD, &action, nullptr);
  for (int i = 0; i < processes; i++) {
    pid_t pid = fork();
    if (pid < 0) perror("fork"), exit(1);
    if (pid == 0) RunChild(shared, i, uuid);
  }
}

}  // namespace

int main(int argc, char** argv) {
  int processes = argc == 3 ? atoi(argv[2]) : 0;
  if (processes < 1 || processes > kMostProcesses) {
    fprintf(stderr, "usage: delays UUID PROCESSES, with 1 to %d processes\n", kMostProcesses);
    return 2;
  }
  Shared& shared = MakeShared(processes);
  StartChildren(shared, processes, argv[1]);
  // The parent keeps the card open, as gpuci does while tests run.
  nvmlDevice_t card = OpenCard(argv[1]);
  std::optional<double> idle = IdleMiB(card);
  for (int stage = 0; stage < kStages; stage++) pthread_barrier_wait(&shared.barrier);
  std::optional<double> busy = UsedMiB(card);
  pthread_barrier_wait(&shared.barrier);
  while (wait(nullptr) > 0) {
  }

  printf("{\"processes\":%d", processes);
  if (idle && busy) {
    double gone = NowMs();
    while (UsedMiB(card) > *idle + kSlackMiB && NowMs() - gone < kLongestFreeMs) hold(MILLISECOND);
    printf(",\"free_ms\":[%.3f],\"contexts_mib\":%.0f", NowMs() - gone, *busy - *idle);
  }
  for (int stage = 0; stage < kStages; stage++) {
    printf(",\"%s\":", kStageNames[stage]);
    for (int i = 0; i < processes; i++) printf("%c%.3f", i ? ',' : '[', shared.milliseconds[stage][i]);
    printf("]");
  }
  puts("}");
}
