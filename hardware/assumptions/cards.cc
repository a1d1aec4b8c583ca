#include "hardware/assumptions/cards.h"

#include <algorithm>
#include <cstdio>
#include <utility>

std::vector<nvmlDevice_t> NvmlCards() {
  unsigned count;
  OK(nvmlInit());
  OK(nvmlDeviceGetCount(&count));
  std::vector<nvmlDevice_t> cards(count);
  for (unsigned i = 0; i < count; i++) OK(nvmlDeviceGetHandleByIndex(i, &cards[i]));
  REQUIRE(count > 0);
  return cards;
}

nvmlDevice_t NvmlCard(CUdevice device) {
  CUuuid uuid;
  OK(nvmlInit());
  OK(cuInit(0));
  OK(cuDeviceGetUuid_v2(&uuid, device));
  std::string digits;
  for (int i = 0; i < 16; i++) {
    char byte[4];
    snprintf(byte, sizeof byte, i <= 10 && i != 2 && i % 2 == 0 ? "-%02x" : "%02x", uuid.bytes[i] & 0xff);
    digits += byte;
  }
  nvmlDevice_t card;
  if (nvmlDeviceGetHandleByUUID(("GPU" + digits).c_str(), &card) != NVML_SUCCESS) {
    OK(nvmlDeviceGetHandleByUUID(("MIG" + digits).c_str(), &card));
  }
  return card;
}

nvmlDevice_t MeteredCard() {
  nvmlDevice_t card = NvmlCard();
  if (Attribute(CU_DEVICE_ATTRIBUTE_INTEGRATED)) Skip("the GPU is integrated");
  return card;
}

nvmlDevice_t WholeCard() {
  nvmlDevice_t card = NvmlCard();
  if (Uuid(card)[0] == 'M') Skip("the card is a MIG instance");
  return card;
}

void NeedCards(int count) {
  if (card_count() < count) Skip("needs more cards");
}

void NeedSupport(nvmlReturn_t result) {
  if (result == NVML_ERROR_NOT_SUPPORTED) Skip("not supported here");
  if (result == NVML_ERROR_NO_PERMISSION) Skip("not permitted here");
  OK(result);
}

std::string Uuid(nvmlDevice_t card) {
  char uuid[NVML_DEVICE_UUID_V2_BUFFER_SIZE];
  OK(nvmlDeviceGetUUID(card, uuid, sizeof uuid));
  return uuid;
}

double UsedMiB(nvmlDevice_t card) {
  nvmlMemory_t memory;
  OK(nvmlDeviceGetMemoryInfo(card, &memory));
  return static_cast<double>(memory.used) / MIB;
}

double SettledMiB(nvmlDevice_t card) {
  // The process of the assumption before may have gone sooner than its memory.
  static bool first = true;
  if (std::exchange(first, false)) hold(250 * MILLISECOND);
  double used = UsedMiB(card);
  Eventually("an idle card", [&] {
    hold(30 * MILLISECOND);
    double before = std::exchange(used, UsedMiB(card));
    return used == before;
  });
  return used;
}

CUdeviceptr Allocate(size_t bytes) {
  CUdeviceptr address;
  OK(cuMemAlloc(&address, bytes));
  return address;
}

size_t FreeBytes() {
  size_t free, total;
  OK(cuMemGetInfo(&free, &total));
  return free;
}

size_t LargerThanCache() { return std::min(FreeBytes() / 3, size_t{16} * Attribute(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE)); }

CUcontext ContextOf(int ordinal) {
  CUcontext context;
  use_card(ordinal);
  OK(cuCtxGetCurrent(&context));
  return context;
}

int Attribute(CUdevice_attribute attribute) {
  int value;
  OK(cuDeviceGetAttribute(&value, attribute, 0));
  return value;
}

CUstream NewStream(unsigned flags) {
  CUstream stream;
  OK(cuStreamCreate(&stream, flags));
  return stream;
}

void Spin(CUstream stream, long long nanoseconds) {
  void* parameters[] = {&nanoseconds};
  OK(cuLaunchKernel(kernel_named("example_spin"), 1, 1, 1, 1, 1, 1, 0, stream, parameters, nullptr));
}

CUresult Add(CUstream stream, CUdeviceptr y, CUdeviceptr x) {
  float a = 1;
  size_t n = 1;
  void* parameters[] = {&y, &x, &a, &n};
  return cuLaunchKernel(kernel_named("example_saxpy"), 1, 1, 1, 1, 1, 1, 0, stream, parameters, nullptr);
}

CUdeviceptr NewFloat(float value) {
  CUdeviceptr address = Allocate(sizeof value);
  OK(cuMemcpyHtoD(address, &value, sizeof value));
  OK(cuCtxSynchronize());
  return address;
}

float ReadFloat(CUdeviceptr address) {
  float value;
  OK(cuMemcpyDtoH(&value, address, sizeof value));
  return value;
}
