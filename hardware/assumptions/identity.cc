// How NVML and CUDA find, order and hide cards.
#include <cstdlib>
#include <cstring>
#include <tuple>

#include "hardware/assumptions/cards.h"

namespace {

auto PciAddress(nvmlDevice_t card) {
  nvmlPciInfo_t pci;
  OK(nvmlDeviceGetPciInfo(card, &pci));
  return std::tuple(pci.domain, pci.bus, pci.device);
}

// The UUIDs of the job's cards, learnt without initialising CUDA in this process.
std::vector<std::string> JobCards() {
  FILE* list = tmpfile();
  REQUIRE(list);
  Child([&] {
    WholeCard();
    for (CUdevice device = 0; device < card_count(); device++) fprintf(list, "%s\n", Uuid(NvmlCard(device)).c_str());
    fflush(list);
  }).Run();
  rewind(list);
  std::vector<std::string> uuids;
  for (char uuid[96]; fscanf(list, "%95s", uuid) == 1;) uuids.push_back(uuid);
  return uuids;
}

void ExpectVisible(const std::string& mask, const std::vector<std::string>& want, CUresult init = CUDA_SUCCESS) {
  Child([&] {
    setenv("CUDA_VISIBLE_DEVICES", mask.c_str(), 1);
    EXPECT_EQ(cuInit(0), init);
    if (init != CUDA_SUCCESS) return;
    EXPECT_EQ(card_count(), want.size());
    for (size_t i = 0; i < want.size(); i++) EXPECT(Uuid(NvmlCard(i)) == want[i]);
  }).Run();
}

}  // namespace

ASSUME(nvml_initialisation, "NVML refuses calls until it is initialised, and counts initialisations") {
  unsigned count;
  EXPECT_EQ(nvmlDeviceGetCount(&count), NVML_ERROR_UNINITIALIZED);
  double start = Seconds();
  OK(nvmlInit());
  Note("the first takes %.2f ms", (Seconds() - start) * 1e3);
  OK(nvmlInitWithFlags(0));
  OK(nvmlShutdown());
  OK(nvmlDeviceGetCount(&count));
  OK(nvmlShutdown());
  EXPECT_EQ(nvmlDeviceGetCount(&count), NVML_ERROR_UNINITIALIZED);
}

ASSUME(nvml_handles, "A card is found by index or UUID, and wrong ones and short buffers are refused") {
  std::vector<nvmlDevice_t> cards = NvmlCards();
  nvmlDevice_t found;
  for (nvmlDevice_t card : cards) {
    OK(nvmlDeviceGetHandleByUUID(Uuid(card).c_str(), &found));
    EXPECT(PciAddress(found) == PciAddress(card));
    unsigned index, is_instance;
    OK(nvmlDeviceGetIndex(found, &index));
    EXPECT(index < cards.size() && cards[index] == card);
    OK(nvmlDeviceIsMigDeviceHandle(card, &is_instance));
    EXPECT(!is_instance);
  }
  EXPECT_EQ(nvmlDeviceGetHandleByIndex(cards.size(), &found), NVML_ERROR_INVALID_ARGUMENT);
  EXPECT_EQ(nvmlDeviceGetHandleByUUID("GPU-00000000-0000-0000-0000-000000000000", &found), NVML_ERROR_NOT_FOUND);
  char name[2];
  EXPECT_EQ(nvmlDeviceGetName(cards[0], name, sizeof name), NVML_ERROR_INSUFFICIENT_SIZE);
}

ASSUME(nvml_ignores_mask, "NVML ignores CUDA_VISIBLE_DEVICES") {
  setenv("CUDA_VISIBLE_DEVICES", "", 1);
  Note("it counts %zu", NvmlCards().size());
}

ASSUME(identity_agrees, "CUDA and NVML give a card the same UUID, name and PCI address") {
  WholeCard();
  for (CUdevice device = 0; device < card_count(); device++) {
    char cuda_name[96], nvml_name[96], bus_id[32];
    nvmlDevice_t card = NvmlCard(device), by_address;
    OK(cuDeviceGetName(cuda_name, sizeof cuda_name, device));
    OK(nvmlDeviceGetName(card, nvml_name, sizeof nvml_name));
    EXPECT(std::string(cuda_name) == nvml_name);
    OK(cuDeviceGetPCIBusId(bus_id, sizeof bus_id, device));
    OK(nvmlDeviceGetHandleByPciBusId(bus_id, &by_address));
    EXPECT(Uuid(by_address) == Uuid(card));
    CUuuid first, second;
    OK(cuDeviceGetUuid(&first, device));
    OK(cuDeviceGetUuid_v2(&second, device));
    EXPECT(memcmp(&first, &second, sizeof first) == 0);
  }
}

ASSUME(order_by_pci, "With CUDA_DEVICE_ORDER=PCI_BUS_ID, CUDA's indices follow PCI addresses") {
  unsetenv("CUDA_VISIBLE_DEVICES");
  setenv("CUDA_DEVICE_ORDER", "PCI_BUS_ID", 1);
  NeedCards(2);
  for (CUdevice device = 1; device < card_count(); device++) {
    EXPECT(PciAddress(NvmlCard(device - 1)) < PciAddress(NvmlCard(device)));
  }
}

ASSUME(mask_empty, "An empty CUDA_VISIBLE_DEVICES, or one that starts with an invalid entry, hides every card") {
  for (const char* mask : {"", "-1", "999,0", "none"}) ExpectVisible(mask, {}, CUDA_ERROR_NO_DEVICE);
}

ASSUME(mask_uuid, "CUDA_VISIBLE_DEVICES takes a UUID or its prefix") {
  std::string uuid = JobCards().back();
  ExpectVisible(uuid, {uuid});
  ExpectVisible(uuid.substr(0, 12), {uuid});
}

ASSUME(mask_repeat, "A card named twice in CUDA_VISIBLE_DEVICES makes cuInit fail") {
  ExpectVisible("0,0", {}, CUDA_ERROR_INVALID_DEVICE);
}

ASSUME(mask_order, "CUDA_VISIBLE_DEVICES sets the order, and ends at its first invalid entry") {
  std::vector<std::string> cards = JobCards();
  if (cards.size() < 2) Skip("needs more cards");
  ExpectVisible(cards[1] + "," + cards[0], {cards[1], cards[0]});
  ExpectVisible(cards[1] + ",GPU-x," + cards[0], {cards[1]});
}

ASSUME(integrated_gpu, "An integrated GPU refuses to report device memory") {
  nvmlDevice_t card = NvmlCard();
  if (!Attribute(CU_DEVICE_ATTRIBUTE_INTEGRATED)) Skip("the GPU is not integrated");
  nvmlMemory_t memory;
  EXPECT_EQ(nvmlDeviceGetMemoryInfo(card, &memory), NVML_ERROR_NOT_SUPPORTED);
}

ASSUME(mig_off, "A whole card says that MIG is off") {
  unsigned current, pending;
  NeedSupport(nvmlDeviceGetMigMode(WholeCard(), &current, &pending));
  EXPECT_EQ(current, NVML_DEVICE_MIG_DISABLE);
}

ASSUME(mig_instance, "A process sees one MIG instance, which reports memory but no utilisation") {
  nvmlDevice_t instance = NvmlCard(), card;
  if (Uuid(instance)[0] != 'M') Skip("the card is not in MIG mode");
  unsigned current, pending;
  nvmlUtilization_t rates;
  EXPECT_EQ(card_count(), 1);
  OK(nvmlDeviceGetDeviceHandleFromMigDeviceHandle(instance, &card));
  OK(nvmlDeviceGetMigMode(card, &current, &pending));
  EXPECT_EQ(current, NVML_DEVICE_MIG_ENABLE);
  unsigned slots, found = 0;
  OK(nvmlDeviceGetMaxMigDeviceCount(card, &slots));
  for (unsigned slot = 0; slot < slots; slot++) {
    nvmlDevice_t listed;
    nvmlReturn_t result = nvmlDeviceGetMigDeviceHandleByIndex(card, slot, &listed);
    EXPECT(result == NVML_SUCCESS || result == NVML_ERROR_NOT_FOUND);
    found += result == NVML_SUCCESS && Uuid(listed) == Uuid(instance);
  }
  EXPECT_EQ(found, 1);
  unsigned gpu_instance, compute_instance;
  OK(nvmlDeviceGetGpuInstanceId(instance, &gpu_instance));
  OK(nvmlDeviceGetComputeInstanceId(instance, &compute_instance));
  Note("GPU instance %u, compute instance %u", gpu_instance, compute_instance);
  EXPECT_EQ(nvmlDeviceGetUtilizationRates(card, &rates), NVML_ERROR_NOT_SUPPORTED);
  Note("%.0f MiB used", UsedMiB(instance));
}
