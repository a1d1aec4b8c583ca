#include "sim/cuda/driver.h"

#include <pthread.h>
#include <signal.h>
#include <unistd.h>

#include "sim/cuda/visible.h"
#include "sim/machine/clock.h"
#include "sim/machine/reporting.h"
#include "sim/machine/timing.h"
#include "sim/machine/usage.h"

namespace sim {
namespace {

std::atomic<bool> initialised, forked;

CUresult Inject(const char* call, int card) {
  Faults faults = WaitOutFaults(call, card);
  if (card != kAnyCard && faults.Find("lost", card, call)) return CUDA_ERROR_UNKNOWN;
  if (faults.Find("unsupported", card, call)) return CUDA_ERROR_NOT_SUPPORTED;
  return static_cast<CUresult>(faults.Failure(card, call));
}

// CUDA does not start until the fabric manager has registered every card that the process sees.
bool FabricIsReady(const Card& card) {
  Faults faults;
  const Fault* fabric = faults.Find("fabric", card.index);
  return !fabric || (fabric->state == FabricState::kCompleted && fabric->code == 0);
}

// Gives NVML a thread to name in place of the process. Signals stay with the program's own threads.
void StartIdleThread() {
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  pthread_t thread;
  pthread_create(&thread, nullptr, [](void*) -> void* { for (;;) pause(); }, nullptr);
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

CUresult Initialise() {
  pthread_atfork(nullptr, nullptr, [] { forked = true; });
  SleepFor(Delays().start);
  if (CUresult error = VisibleCards(TheDriver().devices)) return error;
  for (const Card* card : TheDriver().devices) {
    if (!FabricIsReady(*card)) return CUDA_ERROR_SYSTEM_NOT_READY;
    SleepFor(Delays().open);
  }
  for (const Card* card : TheDriver().devices) ChargeInitialisation(*card);
  if (ProcessReporting().thread_ids) StartIdleThread();
  initialised = true;
  return CUDA_SUCCESS;
}

// The kernel would free the contexts anyway; this gives the record the exact time of the exit.
__attribute__((destructor)) void AbandonContexts() {
  if (!initialised || forked || !driver_mutex.try_lock()) return;
  for (auto& context : TheDriver().contexts) {
    if (context->slot) AbandonContext(*context->slot);
    context->slot = nullptr;
  }
  driver_mutex.unlock();
}

}  // namespace

std::mutex driver_mutex;

Driver& TheDriver() {
  static auto* driver = new Driver;
  return *driver;
}

std::vector<Context*>& ContextStack() {
  // Never freed, so that it still works in the program's exit handlers.
  thread_local auto* stack = new std::vector<Context*>;
  return *stack;
}

CUresult Enter(const char* call, int card) {
  return initialised && !forked ? Inject(call, card) : CUDA_ERROR_NOT_INITIALIZED;
}

}  // namespace sim

using namespace sim;

CUresult cuInit(unsigned flags) {
  if (flags) return CUDA_ERROR_INVALID_VALUE;
  if (forked) return CUDA_ERROR_NOT_INITIALIZED;
  Reap();
  if (CUresult error = Inject(__func__, kAnyCard)) return error;
  static const CUresult result = Initialise();
  return result;
}

CUresult cuDriverGetVersion(int* version) {
  if (!version) return CUDA_ERROR_INVALID_VALUE;
  *version = ProcessReporting().cuda_version;
  return CUDA_SUCCESS;
}
