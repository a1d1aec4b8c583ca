// Finding cards and MIG instances, and what identifies them.
#include <cstdio>

#include "sim/machine/clock.h"
#include "sim/machine/timing.h"
#include "sim/nvml/call.h"

using namespace sim;

namespace {

nvmlReturn_t GiveHandle(const char* call, const Card* card, nvmlDevice_t* handle, nvmlReturn_t if_absent) {
  if (nvmlReturn_t error = Enter(call, card ? card->index : kAnyCard, handle)) return error;
  if (!card) return if_absent;
  static std::atomic<bool> opened[kMaxCards];
  if (!opened[card->index].exchange(true)) SleepFor(Delays().open);
  *handle = HandleOf(*card);
  return NVML_SUCCESS;
}

nvmlReturn_t GetOfMigDevice(const char* call, nvmlDevice_t device, unsigned* id, int Card::*field) {
  return WithCard(call, device, id, [&](const Card& card) {
    if (card.instance == kWholeCard) return NVML_ERROR_NOT_SUPPORTED;
    *id = card.*field;
    return NVML_SUCCESS;
  });
}

const Card* FindUuid(const std::vector<Card>& cards, const char* uuid) {
  for (const Card& card : cards) {
    if (card.uuid == uuid) return &card;
    if (const Card* instance = FindUuid(card.instances, uuid)) return instance;
  }
  return nullptr;
}

}  // namespace

nvmlReturn_t nvmlDeviceGetCount_v2(unsigned* count) {
  if (nvmlReturn_t error = Enter(__func__, kAnyCard, count)) return error;
  *count = Cards().size();
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetHandleByIndex_v2(unsigned index, nvmlDevice_t* device) {
  return GiveHandle(__func__, index < Cards().size() ? &Cards()[index] : nullptr, device, NVML_ERROR_INVALID_ARGUMENT);
}

nvmlReturn_t nvmlDeviceGetHandleByUUID(const char* uuid, nvmlDevice_t* device) {
  if (!uuid) return NVML_ERROR_INVALID_ARGUMENT;
  return GiveHandle(__func__, FindUuid(Cards(), uuid), device, NVML_ERROR_NOT_FOUND);
}

nvmlReturn_t nvmlDeviceGetHandleByPciBusId_v2(const char* id, nvmlDevice_t* device) {
  unsigned domain, bus, slot;
  if (!id || sscanf(id, "%x:%x:%x", &domain, &bus, &slot) != 3) return NVML_ERROR_INVALID_ARGUMENT;
  const Card* found = nullptr;
  for (const Card& card : Cards()) {
    if (domain == 0 && bus == card.bus && slot == 0) found = &card;
  }
  return GiveHandle(__func__, found, device, NVML_ERROR_NOT_FOUND);
}

nvmlReturn_t nvmlDeviceGetName(nvmlDevice_t device, char* name, unsigned length) {
  return WithCard(__func__, device, name, [&](const Card& card) { return CopyText(card.name, name, length); });
}

nvmlReturn_t nvmlDeviceGetUUID(nvmlDevice_t device, char* uuid, unsigned length) {
  return WithCard(__func__, device, uuid, [&](const Card& card) { return CopyText(card.uuid, uuid, length); });
}

nvmlReturn_t nvmlDeviceGetIndex(nvmlDevice_t device, unsigned* index) {
  return Get(__func__, device, index, [](const Card& card) { return card.index; });
}

nvmlReturn_t nvmlDeviceGetMinorNumber(nvmlDevice_t device, unsigned* minor) {
  return Get(__func__, device, minor, [](const Card& card) { return card.index; });
}

nvmlReturn_t nvmlDeviceGetPciInfo_v3(nvmlDevice_t device, nvmlPciInfo_t* pci) {
  return Get(__func__, device, pci, [](const Card& card) { return PciInfo(card.bus); });
}

nvmlReturn_t nvmlDeviceGetCudaComputeCapability(nvmlDevice_t device, int* major, int* minor) {
  return WithCard(__func__, device, major && minor, [&](const Card&) {
    *major = kComputeMajor;
    *minor = kComputeMinor;
    return NVML_SUCCESS;
  });
}

nvmlReturn_t nvmlDeviceGetComputeMode(nvmlDevice_t device, nvmlComputeMode_t* mode) {
  return Get(__func__, device, mode, [](const Card& card) { return static_cast<nvmlComputeMode_t>(card.mode); });
}

nvmlReturn_t nvmlDeviceGetPersistenceMode(nvmlDevice_t device, nvmlEnableState_t* mode) {
  return Get(__func__, device, mode, [](const Card&) { return Delays().open ? NVML_FEATURE_DISABLED : NVML_FEATURE_ENABLED; });
}

nvmlReturn_t nvmlDeviceGetMigMode(nvmlDevice_t device, unsigned* current, unsigned* pending) {
  return WithCard(__func__, device, current && pending, [&](const Card& card) {
    if (card.integrated || card.instance != kWholeCard) return NVML_ERROR_NOT_SUPPORTED;
    *current = *pending = card.instances.empty() ? NVML_DEVICE_MIG_DISABLE : NVML_DEVICE_MIG_ENABLE;
    return NVML_SUCCESS;
  });
}

nvmlReturn_t nvmlDeviceIsMigDeviceHandle(nvmlDevice_t device, unsigned* is_mig) {
  return Get(__func__, device, is_mig, [](const Card& card) { return card.instance != kWholeCard; });
}

nvmlReturn_t nvmlDeviceGetMaxMigDeviceCount(nvmlDevice_t device, unsigned* count) {
  return Get(__func__, device, count, [](const Card& card) { return card.instances.empty() ? 0 : 7; });
}

nvmlReturn_t nvmlDeviceGetMigDeviceHandleByIndex(nvmlDevice_t device, unsigned index, nvmlDevice_t* instance) {
  return WithCard(__func__, device, instance, [&](const Card& card) {
    if (card.instances.empty()) return NVML_ERROR_NOT_SUPPORTED;
    if (index >= card.instances.size()) return NVML_ERROR_NOT_FOUND;
    *instance = HandleOf(card.instances[index]);
    return NVML_SUCCESS;
  });
}

nvmlReturn_t nvmlDeviceGetDeviceHandleFromMigDeviceHandle(nvmlDevice_t instance, nvmlDevice_t* device) {
  return Get(__func__, instance, device, [](const Card& card) { return HandleOf(Cards()[card.index]); });
}

nvmlReturn_t nvmlDeviceGetGpuInstanceId(nvmlDevice_t device, unsigned* id) {
  return GetOfMigDevice(__func__, device, id, &Card::instance);
}

nvmlReturn_t nvmlDeviceGetComputeInstanceId(nvmlDevice_t device, unsigned* id) {
  return GetOfMigDevice(__func__, device, id, &Card::compute_instance);
}
