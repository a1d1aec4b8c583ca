#include "sim/nvml/call.h"

#include <cstdio>
#include <cstring>

namespace sim {

std::atomic<int> nvml_users;

const Card* CardOf(nvmlDevice_t handle) {
  for (const Card& card : Cards()) {
    if (HandleOf(card) == handle) return &card;
    for (const Card& instance : card.instances) {
      if (HandleOf(instance) == handle) return &instance;
    }
  }
  return nullptr;
}

nvmlReturn_t Inject(const char* call, int card) {
  Faults faults = WaitOutFaults(call, card);
  if (card != kAnyCard && faults.Find("lost", card, call)) return NVML_ERROR_GPU_IS_LOST;
  if (faults.Find("unsupported", card, call)) return NVML_ERROR_NOT_SUPPORTED;
  return static_cast<nvmlReturn_t>(faults.Failure(card, call));
}

nvmlReturn_t Enter(const char* call, int card, bool valid) {
  if (nvml_users == 0) return NVML_ERROR_UNINITIALIZED;
  return valid ? Inject(call, card) : NVML_ERROR_INVALID_ARGUMENT;
}

nvmlReturn_t CopyText(const std::string& text, char* out, unsigned length) {
  if (text.size() >= length) return NVML_ERROR_INSUFFICIENT_SIZE;
  strcpy(out, text.c_str());
  return NVML_SUCCESS;
}

nvmlPciInfo_t PciInfo(unsigned bus) {
  nvmlPciInfo_t pci = {};
  pci.bus = bus;
  pci.pciDeviceId = 0x10de;
  snprintf(pci.busIdLegacy, sizeof pci.busIdLegacy, "0000:%02X:00.0", bus & 0xff);
  snprintf(pci.busId, sizeof pci.busId, "00000000:%02X:00.0", bus & 0xff);
  return pci;
}

}  // namespace sim
