// How the cards reach each other and the CPUs.
#include <algorithm>
#include <type_traits>

#include "sim/machine/links.h"
#include "sim/nvml/call.h"

using namespace sim;

namespace {

constexpr unsigned kSwitchBus = 0xf0, kIdle = ~0u;

// The PCI bus at the far end of each of a card's NVLinks, or kIdle, before any fault.
std::vector<unsigned> WiredNvLinks(const Card& card) {
  std::vector<unsigned> ends(card.idle_nvlinks, kIdle);
  unsigned to_switch = 0;
  for (const Card& peer : Cards()) {
    const Link& link = LinkBetween(card.index, peer.index);
    if (link.switched) to_switch = std::max(to_switch, link.nvlinks);
    else if (peer.index != card.index) ends.insert(ends.end(), link.nvlinks, peer.bus);
  }
  ends.insert(ends.end(), to_switch, kSwitchBus);
  return ends;
}

// Takes down the first link that leads to the bus.
void Cut(std::vector<unsigned>& ends, unsigned bus) {
  auto end = std::find(ends.begin(), ends.end(), bus);
  if (end != ends.end()) *end = kIdle;
}

// WiredNvLinks after the "nvlink-down" faults. A link between two cards goes down at both ends.
std::vector<unsigned> NvLinks(const Card& card) {
  std::vector<unsigned> ends = WiredNvLinks(card);
  Faults faults;
  for (const Card& faulty : Cards()) {
    const Fault* down = faults.Find("nvlink-down", faulty.index);
    if (!down) continue;
    std::vector<unsigned> wired = WiredNvLinks(faulty);
    for (size_t link = faulty.idle_nvlinks; link < wired.size() && link - faulty.idle_nvlinks < down->count; link++) {
      if (faulty.index == card.index) ends[link] = kIdle;
      else if (wired[link] == card.bus) Cut(ends, faulty.bus);
    }
  }
  return ends;
}

// An idle link answers only for its state.
template <typename T, typename Property>
nvmlReturn_t GetOfNvLink(const char* call, nvmlDevice_t device, unsigned link, T* out, Property property) {
  return WithCard(call, device, out && link < NVML_NVLINK_MAX_LINKS, [&](const Card& card) {
    std::vector<unsigned> ends = NvLinks(card);
    if (link >= ends.size()) return ends.empty() ? NVML_ERROR_NOT_SUPPORTED : NVML_ERROR_INVALID_ARGUMENT;
    if (ends[link] == kIdle && !std::is_same_v<T, nvmlEnableState_t>) return NVML_ERROR_NOT_SUPPORTED;
    *out = property(ends[link]);
    return NVML_SUCCESS;
  });
}

// A card has a fabric if it has links to a switch, or a "fabric" fault.
nvmlGpuFabricInfoV_t Fabric(const Card& card) {
  nvmlGpuFabricInfoV_t info = {};
  info.version = nvmlGpuFabricInfo_v2;
  Faults faults;
  if (const Fault* fault = faults.Find("fabric", card.index)) {
    info.state = static_cast<nvmlGpuFabricState_t>(fault->state);
    info.status = static_cast<nvmlReturn_t>(fault->code);
    info.healthMask = fault->mask;
  } else if (std::vector<unsigned> ends = WiredNvLinks(card); std::count(ends.begin(), ends.end(), kSwitchBus)) {
    info.state = NVML_GPU_FABRIC_STATE_COMPLETED;
    info.healthMask = 0xaa;  // Each of the four two-bit fields says "false".
  }
  return info;
}

nvmlReturn_t StoreBits(const std::vector<unsigned>& bits, unsigned words, unsigned long* set) {
  if (bits.empty()) return NVML_ERROR_NOT_SUPPORTED;
  std::fill_n(set, words, 0);
  for (unsigned bit : bits) {
    if (bit / 64 < words) set[bit / 64] |= 1ul << bit % 64;
  }
  return NVML_SUCCESS;
}

}  // namespace

nvmlReturn_t nvmlDeviceGetTopologyCommonAncestor(nvmlDevice_t a, nvmlDevice_t b, nvmlGpuTopologyLevel_t* level) {
  static constexpr nvmlGpuTopologyLevel_t kLevels[] = {
      NVML_TOPOLOGY_SINGLE, NVML_TOPOLOGY_MULTIPLE, NVML_TOPOLOGY_HOSTBRIDGE, NVML_TOPOLOGY_NODE, NVML_TOPOLOGY_SYSTEM};
  const Card* peer = CardOf(b);
  return WithCard(__func__, a, peer && level, [&](const Card& card) {
    *level = a == b ? NVML_TOPOLOGY_INTERNAL : kLevels[static_cast<int>(LinkBetween(card.index, peer->index).path)];
    return NVML_SUCCESS;
  });
}

nvmlReturn_t nvmlDeviceGetP2PStatus(nvmlDevice_t a, nvmlDevice_t b, nvmlGpuP2PCapsIndex_t capability, nvmlGpuP2PStatus_t* status) {
  const Card* peer = CardOf(b);
  return WithCard(__func__, a, peer && status, [&](const Card& card) {
    bool needs_nvlink = capability == NVML_P2P_CAPS_INDEX_NVLINK || capability == NVML_P2P_CAPS_INDEX_ATOMICS;
    *status = NVML_P2P_STATUS_OK;
    if (needs_nvlink && !LinkBetween(card.index, peer->index).nvlinks) *status = NVML_P2P_STATUS_NOT_SUPPORTED;
    else if (Faults().FindPair("no-peer", card.index, peer->index)) *status = NVML_P2P_STATUS_CHIPSET_NOT_SUPPORTED;
    return NVML_SUCCESS;
  });
}

nvmlReturn_t nvmlDeviceGetNvLinkState(nvmlDevice_t device, unsigned link, nvmlEnableState_t* active) {
  return GetOfNvLink(__func__, device, link, active, [](unsigned bus) {
    return bus == kIdle ? NVML_FEATURE_DISABLED : NVML_FEATURE_ENABLED;
  });
}

nvmlReturn_t nvmlDeviceGetNvLinkVersion(nvmlDevice_t device, unsigned link, unsigned* version) {
  return GetOfNvLink(__func__, device, link, version, [](unsigned) { return NVML_NVLINK_VERSION_3_0; });
}

nvmlReturn_t nvmlDeviceGetNvLinkRemotePciInfo_v2(nvmlDevice_t device, unsigned link, nvmlPciInfo_t* pci) {
  return GetOfNvLink(__func__, device, link, pci, PciInfo);
}

nvmlReturn_t nvmlDeviceGetNvLinkRemoteDeviceType(nvmlDevice_t device, unsigned link, nvmlIntNvLinkDeviceType_t* type) {
  return GetOfNvLink(__func__, device, link, type, [](unsigned bus) {
    return bus == kSwitchBus ? NVML_NVLINK_DEVICE_TYPE_SWITCH : NVML_NVLINK_DEVICE_TYPE_GPU;
  });
}

nvmlReturn_t nvmlDeviceGetGpuFabricInfo(nvmlDevice_t device, nvmlGpuFabricInfo_t* info) {
  return Get(__func__, device, info, [](const Card& card) {
    nvmlGpuFabricInfoV_t fabric = Fabric(card);
    return nvmlGpuFabricInfo_t{{}, fabric.status, fabric.cliqueId, fabric.state};
  });
}

nvmlReturn_t nvmlDeviceGetGpuFabricInfoV(nvmlDevice_t device, nvmlGpuFabricInfoV_t* info) {
  return WithCard(__func__, device, info, [&](const Card& card) {
    if (info->version != nvmlGpuFabricInfo_v2) return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
    *info = Fabric(card);
    return NVML_SUCCESS;
  });
}

nvmlReturn_t nvmlDeviceGetCpuAffinity(nvmlDevice_t device, unsigned words, unsigned long* set) {
  return WithCard(__func__, device, words && set, [&](const Card& card) { return StoreBits(card.cpus, words, set); });
}

nvmlReturn_t nvmlDeviceGetCpuAffinityWithinScope(nvmlDevice_t device, unsigned words, unsigned long* set, nvmlAffinityScope_t) {
  return nvmlDeviceGetCpuAffinity(device, words, set);
}

nvmlReturn_t nvmlDeviceGetMemoryAffinity(nvmlDevice_t device, unsigned words, unsigned long* set, nvmlAffinityScope_t) {
  return WithCard(__func__, device, words && set, [&](const Card& card) {
    return StoreBits(std::vector<unsigned>(card.numa >= 0, card.numa), words, set);
  });
}

// Only a card whose own memory is a NUMA node has one.
nvmlReturn_t nvmlDeviceGetNumaNodeId(nvmlDevice_t device, unsigned* node) {
  return WithCard(__func__, device, node, [](const Card&) { return NVML_ERROR_NOT_SUPPORTED; });
}
