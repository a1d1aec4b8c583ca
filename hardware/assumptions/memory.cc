// How a card's memory is counted, shared and given back.
#include "hardware/assumptions/cards.h"

namespace {

constexpr double kSlackMiB = 4;

nvmlMemory_v2_t MemoryV2(nvmlDevice_t card) {
  nvmlMemory_v2_t memory = {};
  memory.version = nvmlMemory_v2;
  OK(nvmlDeviceGetMemoryInfo_v2(card, &memory));
  return memory;
}

void ExpectFreedAfter(void (Child::*end)()) {
  Child child([] {
    use_card(0);
    Allocate(512 * MIB);
  });
  nvmlDevice_t card = MeteredCard();
  double idle = SettledMiB(card);
  child.Run();
  EXPECT(UsedMiB(card) >= idle + 512);
  (child.*end)();
  double late = Eventually("the memory to be freed", [&] { return UsedMiB(card) <= idle + kSlackMiB; });
  Note("free %.1f ms after the process was gone", late * 1e3);
}

}  // namespace

ASSUME(memory_reserved, "Memory info v1 counts reserved memory as used, and v2 separates it") {
  nvmlDevice_t card = MeteredCard();
  double v1_used = SettledMiB(card);
  nvmlMemory_v2_t v2 = MemoryV2(card);
  Note("%llu of %llu MiB reserved", v2.reserved / MIB, v2.total / MIB);
  EXPECT_WITHIN(v1_used - (v2.used + v2.reserved) / MIB, -kSlackMiB, kSlackMiB);
  EXPECT_WITHIN(1.0 * (v2.reserved + v2.used + v2.free) / MIB - v2.total / MIB, -kSlackMiB, kSlackMiB);
  v2.version = 0;
  EXPECT(nvmlDeviceGetMemoryInfo_v2(card, &v2) != NVML_SUCCESS);
}

ASSUME(memory_total, "CUDA's total is NVML's total less the reserved memory, and both agree on what is free") {
  nvmlDevice_t card = MeteredCard();
  size_t total;
  use_card(0);
  SettledMiB(card);
  nvmlMemory_v2_t v2 = MemoryV2(card);
  OK(cuDeviceTotalMem(&total, 0));
  EXPECT_WITHIN(1.0 * total / MIB - (v2.total - v2.reserved) / MIB, -kSlackMiB, kSlackMiB);
  EXPECT_WITHIN(1.0 * FreeBytes() / MIB - v2.free / MIB, -kSlackMiB, kSlackMiB);
}

ASSUME(memory_context, "A context costs memory until its last release") {
  nvmlDevice_t card = MeteredCard();
  double idle = SettledMiB(card);
  CUcontext first, second;
  OK(cuDevicePrimaryCtxRetain(&first, 0));
  OK(cuDevicePrimaryCtxRetain(&second, 0));
  EXPECT(first == second);
  OK(cuDevicePrimaryCtxRelease(0));
  double cost = SettledMiB(card) - idle;
  Note("%.0f MiB", cost);
  EXPECT_WITHIN(cost, 32, 1024);
  OK(cuDevicePrimaryCtxRelease(0));
  Eventually("the context to be freed", [&] { return UsedMiB(card) <= idle + kSlackMiB; });
}

ASSUME(memory_initialisation, "Initialising CUDA, with no context, costs far less than a context") {
  std::vector<nvmlDevice_t> cards = NvmlCards();
  auto total = [&] {
    double sum = 0;
    for (nvmlDevice_t card : cards) sum += SettledMiB(card);
    return sum;
  };
  nvmlMemory_t memory;
  NeedSupport(nvmlDeviceGetMemoryInfo(cards[0], &memory));
  double idle = total(), start = Seconds();
  OK(cuInit(0));
  double took = Seconds() - start, cost = (total() - idle) / card_count();
  Note("%.1f MiB on each visible card, in %.0f ms", cost, took * 1e3);
  EXPECT_WITHIN(cost, 0, 16);
}

ASSUME(memory_pinned, "Pinned memory takes none of the card's, and a kernel can reach it") {
  nvmlDevice_t card = MeteredCard();
  use_card(0);
  CUdeviceptr sum = NewFloat(0), mapped;
  OK(Add(nullptr, sum, sum));
  double before = SettledMiB(card);
  float* host;
  OK(cuMemHostAlloc(reinterpret_cast<void**>(&host), 64 * MIB, CU_MEMHOSTALLOC_DEVICEMAP));
  EXPECT_WITHIN(UsedMiB(card) - before, 0, kSlackMiB);
  *host = 7;
  OK(cuMemHostGetDevicePointer(&mapped, host, 0));
  OK(Add(nullptr, sum, mapped));
  EXPECT_EQ(ReadFloat(sum), 7);
}

ASSUME(memory_allocation, "An allocation shows at once, untouched, in pages of 2 MiB, and so does freeing it") {
  nvmlDevice_t card = MeteredCard();
  use_card(0);
  double before = SettledMiB(card), start = Seconds();
  CUdeviceptr buffer = Allocate(255 * MIB);
  Note("allocating takes %.2f ms", (Seconds() - start) * 1e3);
  EXPECT_WITHIN(UsedMiB(card) - before, 256, 256 + kSlackMiB);
  OK(cuMemFree(buffer));
  EXPECT_WITHIN(UsedMiB(card) - before, 0, kSlackMiB);
}

ASSUME(memory_exhaustion, "One request above the free memory fails, and the context lives on") {
  CUdeviceptr buffer;
  SettledMiB(MeteredCard());
  use_card(0);
  EXPECT_EQ(cuMemAlloc(&buffer, FreeBytes() + 64 * MIB), CUDA_ERROR_OUT_OF_MEMORY);
  Allocate(FreeBytes() - 64 * MIB);
}

ASSUME(memory_shared, "Processes share a card's memory, and a full card refuses a new context") {
  Child rival([] {
    CUdeviceptr buffer;
    size_t total;
    use_card(0);
    OK(cuDeviceTotalMem(&total, 0));
    EXPECT_EQ(cuMemAlloc(&buffer, total / 2), CUDA_ERROR_OUT_OF_MEMORY);
  });
  Child latecomer([] {
    CUcontext context;
    OK(cuInit(0));
    EXPECT_EQ(cuDevicePrimaryCtxRetain(&context, 0), CUDA_ERROR_OUT_OF_MEMORY);
  });
  SettledMiB(MeteredCard());
  use_card(0);
  Allocate(FreeBytes() / 10 * 6);
  rival.Run();
  Allocate(FreeBytes() - 24 * MIB);
  latecomer.Run();
}

ASSUME(memory_after_exit, "A process that exits without freeing gives everything back") { ExpectFreedAfter(&Child::Exit); }

ASSUME(memory_after_kill, "A killed process gives everything back") { ExpectFreedAfter(&Child::Kill); }

ASSUME(memory_range, "An address inside an allocation leads to its start and size, and a made-up IPC handle to nothing") {
  use_card(0);
  CUdeviceptr buffer = Allocate(4 * MIB), start;
  size_t bytes;
  OK(cuMemGetAddressRange(&start, &bytes, buffer + MIB));
  EXPECT(start == buffer && bytes == 4 * MIB);
  EXPECT(cuIpcOpenMemHandle(&start, {}, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS) != CUDA_SUCCESS);
}
