// A simulated nvml.dll. It is compiled against NVIDIA's header, so it also checks gpuci's own
// declarations of the structures that it fills.

#include <nvml.h>
#include <stdio.h>

#include "machine.h"

static int card_of(nvmlDevice_t device) { return (int)(intptr_t)device - 1; }

nvmlReturn_t nvmlInit(void) { return describe_machine().cards > 0 ? NVML_SUCCESS : NVML_ERROR_DRIVER_NOT_LOADED; }

nvmlReturn_t nvmlSystemGetDriverVersion(char* version, unsigned length) {
  snprintf(version, length, "576.80");
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetCount(unsigned* count) {
  *count = describe_machine().cards;
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetHandleByIndex(unsigned index, nvmlDevice_t* device) {
  *device = (nvmlDevice_t)(intptr_t)(index + 1);
  return (int)index < describe_machine().cards ? NVML_SUCCESS : NVML_ERROR_INVALID_ARGUMENT;
}

nvmlReturn_t nvmlDeviceGetUUID(nvmlDevice_t device, char* uuid, unsigned length) {
  snprintf(uuid, length, UUID_FORMAT, card_of(device));
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetName(nvmlDevice_t device, char* name, unsigned length) {
  snprintf(name, length, "Simulated GPU");
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetPciInfo(nvmlDevice_t device, nvmlPciInfo_t* pci) {
  *pci = (nvmlPciInfo_t){.bus = 0x10 + card_of(device)};
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetDriverModel(nvmlDevice_t device, nvmlDriverModel_t* current, nvmlDriverModel_t* pending) {
  *current = *pending = describe_machine().wddm ? NVML_DRIVER_WDDM : NVML_DRIVER_WDM;
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMemoryInfo_v2(nvmlDevice_t device, nvmlMemory_v2_t* memory) {
  if (memory->version != nvmlMemory_v2) return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
  memory->reserved = 128 * MIB;
  memory->total = describe_machine().capacity + memory->reserved;
  memory->used = used_bytes(card_of(device));
  memory->free = memory->total - memory->reserved - memory->used;
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetUtilizationRates(nvmlDevice_t device, nvmlUtilization_t* utilization) {
  *utilization = (nvmlUtilization_t){0};
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetComputeRunningProcesses(nvmlDevice_t device, unsigned* count, nvmlProcessInfo_t* entries) {
  User users[kMostUsers];
  unsigned room = *count;
  *count = list_users(card_of(device), users);
  if (*count > room) return NVML_ERROR_INSUFFICIENT_SIZE;
  for (unsigned i = 0; i < *count; i++) {
    uint64_t bytes = describe_machine().wddm ? (uint64_t)NVML_VALUE_NOT_AVAILABLE : users[i].bytes;
    entries[i] = (nvmlProcessInfo_t){.pid = users[i].pid, .usedGpuMemory = bytes};
  }
  return NVML_SUCCESS;
}
