#include "cuda/example/example.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { kMaxCards = 128, kBlock = 256, kMaxBlocks = 1024 };

extern const unsigned char example_fatbin[];

static struct {
  CUcontext context;
  CUmodule module;
} cards[kMaxCards];

void check_result(CUresult result, const char* call) {
  if (result == CUDA_SUCCESS) return;
  const char* name = NULL;
  cuGetErrorName(result, &name);
  fprintf(stderr, "%s: %s (%d)\n", call, name ? name : "unknown error", result);
  exit(1);
}

int card_count(void) {
  int count = 0;
  CUresult result = cuInit(0);
  if (result == CUDA_ERROR_NO_DEVICE) return 0;
  check_result(result, "cuInit(0)");
  CHECK(cuDeviceGetCount(&count));
  return count < kMaxCards ? count : kMaxCards;
}

void use_card(int ordinal) {
  CUdevice device;
  CHECK(cuInit(0));
  CHECK(cuDeviceGet(&device, ordinal < kMaxCards ? ordinal : -1));
  if (!cards[device].context) CHECK(cuDevicePrimaryCtxRetain(&cards[device].context, device));
  CHECK(cuCtxSetCurrent(cards[device].context));
}

void release_cards(void) {
  for (CUdevice device = 0; device < kMaxCards; device++) {
    if (!cards[device].context) continue;
    CHECK(cuCtxSetCurrent(cards[device].context));
    if (cards[device].module) CHECK(cuModuleUnload(cards[device].module));
    CHECK(cuDevicePrimaryCtxRelease(device));
    cards[device].context = NULL;
    cards[device].module = NULL;
  }
}

CUfunction kernel_named(const char* name) {
  CUdevice device;
  CUfunction function;
  CHECK(cuCtxGetDevice(&device));
  if (!cards[device].module) CHECK(cuModuleLoadData(&cards[device].module, example_fatbin));
  CHECK(cuModuleGetFunction(&function, cards[device].module, name));
  return function;
}

void launch(const char* kernel, size_t items, void** parameters) {
  size_t threads = items < kBlock ? items : kBlock, blocks = (items + kBlock - 1) / kBlock;
  if (blocks > kMaxBlocks) blocks = kMaxBlocks;
  CHECK(cuLaunchKernel(kernel_named(kernel), blocks, 1, 1, threads, 1, 1, 0, NULL, parameters, NULL));
}

// The work goes in short kernels, so that other processes get their turn, and several are queued,
// so that the card stays busy while this process waits for a CPU.
void keep_busy(int64_t nanoseconds) {
  enum { kQueued = 4 };
  const int64_t slice = 20 * MILLISECOND;
  CUevent done[kQueued];
  for (int i = 0; i < kQueued; i++) CHECK(cuEventCreate(&done[i], CU_EVENT_BLOCKING_SYNC));
  for (int i = 0; nanoseconds > 0; nanoseconds -= slice, i = (i + 1) % kQueued) {
    long long length = nanoseconds < slice ? nanoseconds : slice;
    CHECK(cuEventSynchronize(done[i]));
    launch("example_spin", 1, (void*[]){&length});
    CHECK(cuEventRecord(done[i], NULL));
  }
  CHECK(cuCtxSynchronize());
  for (int i = 0; i < kQueued; i++) CHECK(cuEventDestroy(done[i]));
}

void hold(int64_t nanoseconds) {
  struct timespec left = {nanoseconds / (1000 * MILLISECOND), nanoseconds % (1000 * MILLISECOND)};
  while (nanosleep(&left, &left) != 0 && errno == EINTR) {
  }
}
