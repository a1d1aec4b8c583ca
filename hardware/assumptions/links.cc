// Peer access, and what NVML says of the links and the health of a card.
#include "hardware/assumptions/cards.h"

namespace {

bool FirstReachesSecond() {
  int can;
  NeedCards(2);
  OK(cuDeviceCanAccessPeer(&can, 0, 1));
  return can;
}

// Returns false past the last link.
bool CheckNvLink(nvmlDevice_t card, unsigned link, int& active) {
  nvmlEnableState_t state;
  nvmlReturn_t result = nvmlDeviceGetNvLinkState(card, link, &state);
  if (result == NVML_ERROR_NOT_SUPPORTED || result == NVML_ERROR_INVALID_ARGUMENT) return false;
  OK(result);
  if (state != NVML_FEATURE_ENABLED) return true;
  active++;
  nvmlIntNvLinkDeviceType_t type;
  nvmlPciInfo_t remote;
  unsigned version;
  NeedSupport(nvmlDeviceGetNvLinkVersion(card, link, &version));
  NeedSupport(nvmlDeviceGetNvLinkRemoteDeviceType(card, link, &type));
  if (type == NVML_NVLINK_DEVICE_TYPE_GPU) OK(nvmlDeviceGetNvLinkRemotePciInfo(card, link, &remote));
  return true;
}

}  // namespace

ASSUME(peer_state, "Peer access is one-way, and enabling it twice is error 704") {
  bool can = FirstReachesSecond();
  CUcontext second = ContextOf(1), first = ContextOf(0);
  EXPECT_EQ(cuCtxEnablePeerAccess(second, 0), can ? CUDA_SUCCESS : CUDA_ERROR_PEER_ACCESS_UNSUPPORTED);
  if (!can) Skip("the cards have no peer access");
  EXPECT_EQ(cuCtxEnablePeerAccess(second, 0), CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED);
  use_card(1);
  EXPECT_EQ(cuCtxDisablePeerAccess(first), CUDA_ERROR_PEER_ACCESS_NOT_ENABLED);
}

ASSUME(peer_self, "A card is not its own peer") {
  int can;
  CUcontext context = ContextOf(0);
  OK(cuDeviceCanAccessPeer(&can, 0, 0));
  EXPECT(!can);
  EXPECT_EQ(cuCtxEnablePeerAccess(context, 0), CUDA_ERROR_INVALID_CONTEXT);
}

ASSUME(peer_copy, "A copy between cards needs no peer access") {
  NeedCards(2);
  CUcontext first = ContextOf(0);
  CUdeviceptr from = NewFloat(7);
  CUcontext second = ContextOf(1);
  CUdeviceptr to = NewFloat(0);
  OK(cuMemcpyPeerAsync(to, second, from, first, sizeof(float), nullptr));
  EXPECT_EQ(ReadFloat(to), 7);
  OK(cuMemcpyPeer(from, first, NewFloat(8), second, sizeof(float)));
  OK(cuCtxSynchronize());
  use_card(0);
  EXPECT_EQ(ReadFloat(from), 8);
}

ASSUME(peer_kernel, "A kernel reaches another card's memory only with peer access") {
  NeedFaultsAllowed();
  if (!FirstReachesSecond()) Skip("the cards have no peer access");
  CUcontext second = ContextOf(1);
  CUdeviceptr remote = NewFloat(7);
  use_card(0);
  CUdeviceptr local = NewFloat(0);
  OK(cuCtxEnablePeerAccess(second, 0));
  OK(Add(nullptr, local, remote));
  EXPECT_EQ(ReadFloat(local), 7);
  OK(cuCtxDisablePeerAccess(second));
  OK(Add(nullptr, local, remote));
  EXPECT_EQ(cuCtxSynchronize(), CUDA_ERROR_ILLEGAL_ADDRESS);
}

ASSUME(peer_status, "NVML's peer status agrees with CUDA's, and a common ancestor is the same both ways") {
  bool can = FirstReachesSecond();
  nvmlDevice_t first = NvmlCard(0), second = NvmlCard(1);
  nvmlGpuP2PStatus_t status;
  nvmlGpuTopologyLevel_t there, back;
  NeedSupport(nvmlDeviceGetP2PStatus(first, second, NVML_P2P_CAPS_INDEX_READ, &status));
  EXPECT_EQ(status == NVML_P2P_STATUS_OK, can);
  NeedSupport(nvmlDeviceGetTopologyCommonAncestor(first, second, &there));
  OK(nvmlDeviceGetTopologyCommonAncestor(second, first, &back));
  EXPECT_EQ(there, back);
}

ASSUME(nvlinks, "NVLinks are numbered from 0 with no gap, and an active one says what it reaches") {
  nvmlDevice_t card = WholeCard();
  int active = 0;
  bool ended = false;
  for (unsigned link = 0; link < NVML_NVLINK_MAX_LINKS; link++) {
    bool exists = CheckNvLink(card, link, active);
    EXPECT(!(exists && ended));
    ended = !exists;
  }
  Note("%d active", active);
}

ASSUME(affinity, "A card is near some CPUs and a NUMA node, and is not a NUMA node itself") {
  nvmlDevice_t card = WholeCard();
  std::vector<unsigned long> none(64), cpus = none, of_node = none, nodes = none;
  unsigned node;
  EXPECT_EQ(nvmlDeviceGetNumaNodeId(card, &node), NVML_ERROR_NOT_SUPPORTED);
  NeedSupport(nvmlDeviceGetCpuAffinity(card, cpus.size(), cpus.data()));
  NeedSupport(nvmlDeviceGetCpuAffinityWithinScope(card, of_node.size(), of_node.data(), NVML_AFFINITY_SCOPE_NODE));
  EXPECT(cpus != none && cpus == of_node);
  NeedSupport(nvmlDeviceGetMemoryAffinity(card, nodes.size(), nodes.data(), NVML_AFFINITY_SCOPE_NODE));
  EXPECT(nodes != none);
}

ASSUME(health, "Throttle reasons and the PCIe link can be read, and the link is within its maximum") {
  nvmlDevice_t card = WholeCard();
  unsigned width, max_width, generation, max_generation;
  unsigned long long reasons;
  use_card(0);
  NeedSupport(nvmlDeviceGetCurrentClocksEventReasons(card, &reasons));
  NeedSupport(nvmlDeviceGetCurrPcieLinkWidth(card, &width));
  NeedSupport(nvmlDeviceGetMaxPcieLinkWidth(card, &max_width));
  NeedSupport(nvmlDeviceGetCurrPcieLinkGeneration(card, &generation));
  NeedSupport(nvmlDeviceGetMaxPcieLinkGeneration(card, &max_generation));
  Note("PCIe %u x%u of %u x%u, throttle reasons %#llx", generation, width, max_generation, max_width, reasons);
  EXPECT_WITHIN(width, 1, max_width);
  EXPECT_WITHIN(generation, 1, max_generation);
}

ASSUME(memory_errors, "Errors since the driver was loaded are among a card's lifetime errors, and remapped rows can be read") {
  nvmlDevice_t card = WholeCard();
  unsigned long long recent, lifetime;
  unsigned corrected, uncorrected, pending, failed;
  nvmlEnableState_t retiring;
  NeedSupport(nvmlDeviceGetTotalEccErrors(card, NVML_MEMORY_ERROR_TYPE_UNCORRECTED, NVML_VOLATILE_ECC, &recent));
  NeedSupport(nvmlDeviceGetTotalEccErrors(card, NVML_MEMORY_ERROR_TYPE_UNCORRECTED, NVML_AGGREGATE_ECC, &lifetime));
  Note("%llu uncorrected, %llu in its lifetime", recent, lifetime);
  EXPECT(recent <= lifetime);
  if (nvmlDeviceGetRetiredPagesPendingStatus(card, &retiring) == NVML_SUCCESS) Note("retirement pending %d", retiring);
  NeedSupport(nvmlDeviceGetRemappedRows(card, &corrected, &uncorrected, &pending, &failed));
  Note("remap pending %u, failed %u", pending, failed);
}

ASSUME(recovery_action, "The recovery that the driver asks for is a field with a status of its own") {
  nvmlFieldValue_t field = {};
  field.fieldId = NVML_FI_DEV_GET_GPU_RECOVERY_ACTION;
  NeedSupport(nvmlDeviceGetFieldValues(WholeCard(), 1, &field));
  if (field.nvmlReturn != NVML_SUCCESS) Skip("the driver does not know the field");
  Note("action %u", field.value.uiVal);
  EXPECT_EQ(field.valueType, NVML_VALUE_TYPE_UNSIGNED_INT);
}

ASSUME(fabric_ready, "Where CUDA starts, a card has no fabric or has joined it, by both versions of the call") {
  nvmlDevice_t card = WholeCard();
  nvmlGpuFabricInfo_t older;
  NeedSupport(nvmlDeviceGetGpuFabricInfo(card, &older));
  EXPECT(older.state == NVML_GPU_FABRIC_STATE_NOT_SUPPORTED || older.state == NVML_GPU_FABRIC_STATE_COMPLETED);
  int version;
  OK(cuDriverGetVersion(&version));
  if (version < 12040) Skip("the driver has only the first version");
  nvmlGpuFabricInfoV_t newer = {};
  newer.version = nvmlGpuFabricInfo_v2;
  NeedSupport(nvmlDeviceGetGpuFabricInfoV(card, &newer));
  Note("state %u, health mask %#x", newer.state, newer.healthMask);
  EXPECT_EQ(newer.state, older.state);
}
