// A card's health: its clocks, temperature, PCIe link and memory errors.
#include "sim/nvml/call.h"

using namespace sim;

namespace {

unsigned long long ThrottleReasons(const Card& card) {
  unsigned long long reasons = 0;
  for (const Fault& fault : Faults().All("throttle", card.index)) reasons |= fault.reasons;
  return reasons;
}

unsigned ClockMHz(const Card& card, nvmlClockType_t type) {
  return type == NVML_CLOCK_MEM ? card.MemoryClockKHz() / 1000 : kCoreClockMHz;
}

// The total count of the card's faults of one kind.
unsigned long long Count(const char* kind, const Card& card) {
  unsigned long long count = 0;
  for (const Fault& fault : Faults().All(kind, card.index)) count += fault.count;
  return count;
}

void ReadField(const Card& card, nvmlFieldValue_t& field) {
  field.nvmlReturn = NVML_ERROR_NOT_SUPPORTED;
  if (field.fieldId != NVML_FI_DEV_GET_GPU_RECOVERY_ACTION) return;
  Faults faults;
  const Fault* recovery = faults.Find("recovery", card.index);
  field.nvmlReturn = NVML_SUCCESS;
  field.valueType = NVML_VALUE_TYPE_UNSIGNED_INT;
  field.value.uiVal = recovery ? recovery->action : 0;
}

}  // namespace

nvmlReturn_t nvmlDeviceGetCurrentClocksEventReasons(nvmlDevice_t device, unsigned long long* reasons) {
  return Get(__func__, device, reasons, ThrottleReasons);
}

nvmlReturn_t nvmlDeviceGetCurrentClocksThrottleReasons(nvmlDevice_t device, unsigned long long* reasons) {
  return Get(__func__, device, reasons, ThrottleReasons);
}

nvmlReturn_t nvmlDeviceGetClockInfo(nvmlDevice_t device, nvmlClockType_t type, unsigned* clock) {
  return Get(__func__, device, clock, [&](const Card& card) { return ClockMHz(card, type); });
}

nvmlReturn_t nvmlDeviceGetMaxClockInfo(nvmlDevice_t device, nvmlClockType_t type, unsigned* clock) {
  return Get(__func__, device, clock, [&](const Card& card) { return ClockMHz(card, type); });
}

nvmlReturn_t nvmlDeviceGetMemoryBusWidth(nvmlDevice_t device, unsigned* bits) {
  return Get(__func__, device, bits, [](const Card&) { return kMemoryBusBits; });
}

nvmlReturn_t nvmlDeviceGetTemperature(nvmlDevice_t device, nvmlTemperatureSensors_t, unsigned* celsius) {
  constexpr auto kThermal = nvmlClocksEventReasonSwThermalSlowdown | nvmlClocksThrottleReasonHwThermalSlowdown;
  return Get(__func__, device, celsius, [](const Card& card) { return ThrottleReasons(card) & kThermal ? 92 : 40; });
}

nvmlReturn_t nvmlDeviceGetMaxPcieLinkGeneration(nvmlDevice_t device, unsigned* generation) {
  return Get(__func__, device, generation, [](const Card&) { return kPcieGeneration; });
}

nvmlReturn_t nvmlDeviceGetMaxPcieLinkWidth(nvmlDevice_t device, unsigned* width) {
  return Get(__func__, device, width, [](const Card&) { return kPcieWidth; });
}

nvmlReturn_t nvmlDeviceGetCurrPcieLinkGeneration(nvmlDevice_t device, unsigned* generation) {
  return Get(__func__, device, generation, [](const Card& card) { return Faults().Pcie(card.index).generation; });
}

nvmlReturn_t nvmlDeviceGetCurrPcieLinkWidth(nvmlDevice_t device, unsigned* width) {
  return Get(__func__, device, width, [](const Card& card) { return Faults().Pcie(card.index).width; });
}

// The volatile counter starts at 0 when the driver is loaded, and the aggregate one never does.
nvmlReturn_t nvmlDeviceGetTotalEccErrors(nvmlDevice_t device, nvmlMemoryErrorType_t type, nvmlEccCounterType_t counter,
                                         unsigned long long* count) {
  return Get(__func__, device, count, [&](const Card& card) {
    if (type != NVML_MEMORY_ERROR_TYPE_UNCORRECTED) return 0ull;
    return Count("ecc", card) + (counter == NVML_AGGREGATE_ECC ? Count("old-ecc", card) : 0);
  });
}

nvmlReturn_t nvmlDeviceGetRemappedRows(nvmlDevice_t device, unsigned* corrected, unsigned* uncorrected, unsigned* pending,
                                       unsigned* failed) {
  return WithCard(__func__, device, corrected && uncorrected && pending && failed, [&](const Card& card) {
    *corrected = 0;
    *uncorrected = Count("old-ecc", card) + Count("remap-pending", card);
    *pending = Count("remap-pending", card) > 0;
    *failed = Count("remap-failed", card) > 0;
    return NVML_SUCCESS;
  });
}

// Cards before Ampere retire pages, and later ones remap rows. The fault stands for an older card.
nvmlReturn_t nvmlDeviceGetRetiredPagesPendingStatus(nvmlDevice_t device, nvmlEnableState_t* pending) {
  return WithCard(__func__, device, pending, [&](const Card& card) {
    if (Count("retirement-pending", card) == 0) return NVML_ERROR_NOT_SUPPORTED;
    *pending = NVML_FEATURE_ENABLED;
    return NVML_SUCCESS;
  });
}

nvmlReturn_t nvmlDeviceGetFieldValues(nvmlDevice_t device, int count, nvmlFieldValue_t* fields) {
  return WithCard(__func__, device, fields && count > 0, [&](const Card& card) {
    for (int i = 0; i < count; i++) ReadField(card, fields[i]);
    return NVML_SUCCESS;
  });
}
