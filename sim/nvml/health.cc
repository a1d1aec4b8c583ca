// What explains a slow card: its clocks, temperature and PCIe link.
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
