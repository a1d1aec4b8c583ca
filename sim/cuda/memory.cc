#include "sim/cuda/memory.h"

#include <sys/mman.h>

#include "sim/cuda/effects.h"
#include "sim/cuda/queue.h"
#include "sim/machine/readings.h"
#include "sim/machine/usage.h"

using namespace sim;

namespace {

// A card hands out memory in pages of this size.
constexpr uint64_t kPage = 2 * kMiB;
constexpr uint64_t kLargest = uint64_t{1} << 60;

// By address.
std::map<uint64_t, std::shared_ptr<Allocation>>& Allocations() {
  static auto* allocations = new std::map<uint64_t, std::shared_ptr<Allocation>>;
  return *allocations;
}

uint64_t WholePages(uint64_t bytes) { return (std::min(bytes, kLargest) + kPage - 1) / kPage * kPage; }

// Returns 0 on failure. An inaccessible page follows the mapping, so that overruns do not reach the
// next allocation.
uint64_t Map(Context& context, uint64_t bytes, bool pinned) {
  uint64_t size = WholePages(bytes);
  void* start = mmap(nullptr, size + kPage, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (start == MAP_FAILED) return 0;
  mprotect(static_cast<char*>(start) + size, kPage, PROT_NONE);
  uint64_t address = reinterpret_cast<uint64_t>(start);
  Allocations()[address].reset(new Allocation{&context, pinned, address, bytes});
  return address;
}

CUresult Allocate(Context& context, CUdeviceptr* pointer, size_t bytes, bool managed) {
  if (!Charge(*context.slot, *context.card, WholePages(bytes), managed)) return CUDA_ERROR_OUT_OF_MEMORY;
  *pointer = Map(context, bytes, false);
  if (!*pointer) Fatal("the host has no address space for " + std::to_string(bytes) + " bytes of device memory");
  Allocations()[*pointer]->managed = managed;
  AwaitReading(*context.card);
  return CUDA_SUCCESS;
}

CUresult Free(uint64_t address, bool pinned) {
  std::shared_ptr<Allocation> allocation = Locate({address, 1, false}).allocation;
  if (!allocation || allocation->address != address || allocation->pinned != pinned) return CUDA_ERROR_INVALID_VALUE;
  if (CUresult error = Synchronize(*allocation->context)) return error;
  // Another thread may have freed it while this one waited.
  if (!Allocations().erase(address)) return CUDA_ERROR_INVALID_VALUE;
  ForgetLaunches({address, allocation->bytes, true});
  if (!pinned) Refund(*allocation->context->slot, WholePages(allocation->bytes), allocation->managed);
  return CUDA_SUCCESS;
}

CUresult AllocatePinned(const char* call, void** pointer, size_t bytes, bool valid) {
  return InContext(call, pointer && valid, [&](Context& context) {
    *pointer = reinterpret_cast<void*>(Map(context, bytes, true));
    return *pointer ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
  });
}

}  // namespace

Allocation::~Allocation() { munmap(reinterpret_cast<void*>(address), WholePages(bytes) + kPage); }

Access sim::Locate(const Span& span) {
  auto after = Allocations().upper_bound(span.address);
  if (after == Allocations().begin()) return {span, nullptr};
  const auto& allocation = std::prev(after)->second;
  uint64_t offset = span.address - allocation->address;
  bool inside = offset < allocation->bytes && span.bytes <= allocation->bytes - offset;
  return {span, inside ? allocation : nullptr};
}

size_t sim::FreeAllOf(const Context& context) {
  size_t before = Allocations().size();
  for (auto i = Allocations().begin(); i != Allocations().end();) {
    bool owned = i->second->context == &context;
    if (owned) ForgetLaunches({i->first, i->second->bytes, true});
    i = owned ? Allocations().erase(i) : std::next(i);
  }
  return before - Allocations().size();
}

CUresult cuMemGetInfo_v2(size_t* free, size_t* total) {
  return InContext(__func__, true, [&](Context& context) {
    if (total) *total = context.card->Usable();
    if (free) *free = context.card->Usable() - Used(*context.card);
    return CUDA_SUCCESS;
  });
}

CUresult cuMemAlloc_v2(CUdeviceptr* pointer, size_t bytes) {
  return InContext(__func__, pointer && bytes, [&](Context& context) { return Allocate(context, pointer, bytes, false); });
}

// Managed memory is on the card from the start, as if a kernel had touched it, and is never evicted.
CUresult cuMemAllocManaged(CUdeviceptr* pointer, size_t bytes, unsigned flags) {
  bool valid = pointer && bytes && (flags == CU_MEM_ATTACH_GLOBAL || flags == CU_MEM_ATTACH_HOST);
  return InContext(__func__, valid, [&](Context& context) { return Allocate(context, pointer, bytes, true); });
}

CUresult cuMemGetAddressRange_v2(CUdeviceptr* base, size_t* bytes, CUdeviceptr pointer) {
  return InContext(__func__, true, [&](Context&) {
    std::shared_ptr<Allocation> allocation = Locate({pointer, 1, false}).allocation;
    if (!allocation) return CUDA_ERROR_NOT_FOUND;
    if (base) *base = allocation->address;
    if (bytes) *bytes = allocation->bytes;
    return CUDA_SUCCESS;
  });
}

// Numba looks this call up when it starts. No handle is valid, because this driver exports none.
CUresult cuIpcOpenMemHandle_v2(CUdeviceptr* pointer, CUipcMemHandle, unsigned) {
  return InContext(__func__, pointer, [](Context&) { return CUDA_ERROR_INVALID_VALUE; });
}

CUresult cuMemFree_v2(CUdeviceptr pointer) {
  return InContext(__func__, true, [&](Context&) { return pointer ? Free(pointer, false) : CUDA_SUCCESS; });
}

CUresult cuMemHostAlloc(void** pointer, size_t bytes, unsigned flags) {
  constexpr unsigned kFlags = CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP | CU_MEMHOSTALLOC_WRITECOMBINED;
  return AllocatePinned(__func__, pointer, bytes, !(flags & ~kFlags));
}

CUresult cuMemAllocHost_v2(void** pointer, size_t bytes) { return AllocatePinned(__func__, pointer, bytes, true); }

CUresult cuMemFreeHost(void* pointer) {
  return InContext(__func__, true, [&](Context&) { return Free(reinterpret_cast<uint64_t>(pointer), true); });
}

CUresult cuMemHostGetDevicePointer_v2(CUdeviceptr* device, void* host, unsigned flags) {
  return InContext(__func__, device && flags == 0, [&](Context&) {
    Access access = Locate({reinterpret_cast<uint64_t>(host), 1, false});
    if (!access.allocation || access.OnDevice()) return CUDA_ERROR_INVALID_VALUE;
    *device = access.address;
    return CUDA_SUCCESS;
  });
}
