// The cards, as CUDA describes them.
#include <cstdio>

#include "sim/cuda/driver.h"
#include "sim/cuda/launch_limits.h"

using namespace sim;

namespace {

// What the simulation leaves out reads 0, as on a card without the feature.
int Attribute(const Card& card, CUdevice_attribute attribute) {
  switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK:
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X:
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y: return kThreadsPerBlock;
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z: return kBlockDepth;
    case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X: return kGridWidth;
    case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y:
    case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z: return kGridHeight;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK: return kSharedBytesPerBlock;
    case CU_DEVICE_ATTRIBUTE_WARP_SIZE: return kWarp;
    case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR: return kThreadsPerMultiprocessor;
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR: return kBlocksPerMultiprocessor;
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: return kMultiprocessors;
    case CU_DEVICE_ATTRIBUTE_CLOCK_RATE: return kCoreClockMHz * 1000;
    case CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE: return card.MemoryClockKHz();
    case CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH: return kMemoryBusBits;
    case CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE: return card.l2;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: return kComputeMajor;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: return kComputeMinor;
    case CU_DEVICE_ATTRIBUTE_PCI_BUS_ID: return card.bus;
    case CU_DEVICE_ATTRIBUTE_INTEGRATED: return card.integrated;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_MODE: return static_cast<int>(card.mode);
    case CU_DEVICE_ATTRIBUTE_ASYNC_ENGINE_COUNT: return 2;
    case CU_DEVICE_ATTRIBUTE_CONCURRENT_KERNELS:
    case CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY:
    case CU_DEVICE_ATTRIBUTE_CAN_MAP_HOST_MEMORY:
    case CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING: return 1;
    default: return 0;
  }
}

// Turns "GPU-01234567-89ab-..." into its 16 bytes.
CUuuid Bytes(const std::string& text) {
  CUuuid uuid;
  const char* digits = text.c_str() + 3;
  for (char& byte : uuid.bytes) {
    if (*digits == '-') digits++;
    sscanf(digits, "%2hhx", reinterpret_cast<unsigned char*>(&byte));
    digits += 2;
  }
  return uuid;
}

template <typename T, typename Property>
CUresult Get(const char* call, CUdevice device, T* out, Property property) {
  return OnDevice(call, device, out, [&](const Card& card) {
    *out = property(card);
    return CUDA_SUCCESS;
  });
}

}  // namespace

CUresult cuDeviceGetCount(int* count) {
  if (CUresult error = Enter(__func__)) return error;
  if (!count) return CUDA_ERROR_INVALID_VALUE;
  *count = TheDriver().devices.size();
  return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  return Get(__func__, ordinal, device, [&](const Card&) { return ordinal; });
}

CUresult cuDeviceGetName(char* name, int length, CUdevice device) {
  return OnDevice(__func__, device, name && length > 0, [&](const Card& card) {
    snprintf(name, length, "%s", card.name.c_str());
    return CUDA_SUCCESS;
  });
}

CUresult cuDeviceGetPCIBusId(char* id, int length, CUdevice device) {
  return OnDevice(__func__, device, id && length > 0, [&](const Card& card) {
    snprintf(id, length, "0000:%02X:00.0", card.bus);
    return CUDA_SUCCESS;
  });
}

// Only the second version tells MIG instances apart.
CUresult cuDeviceGetUuid(CUuuid* uuid, CUdevice device) {
  return Get(__func__, device, uuid, [](const Card& card) { return Bytes(Cards()[card.index].uuid); });
}

CUresult cuDeviceGetUuid_v2(CUuuid* uuid, CUdevice device) {
  return Get(__func__, device, uuid, [](const Card& card) { return Bytes(card.uuid); });
}

CUresult cuDeviceTotalMem_v2(size_t* bytes, CUdevice device) {
  return Get(__func__, device, bytes, [](const Card& card) { return card.Usable(); });
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice device) {
  bool known = attribute > 0 && attribute < CU_DEVICE_ATTRIBUTE_MAX;
  return Get(__func__, device, known ? value : nullptr, [&](const Card& card) { return Attribute(card, attribute); });
}
