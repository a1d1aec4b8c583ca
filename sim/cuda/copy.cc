// Copies and memsets.
#include <algorithm>
#include <cstring>

#include "sim/cuda/effects.h"
#include "sim/cuda/queue.h"

using namespace sim;

namespace {

// One end of a copy, as the call declares it.
struct End {
  End(const void* host) : address(reinterpret_cast<uint64_t>(host)), on_host(true) {}
  End(CUdeviceptr device) : address(device), on_host(false) {}
  uint64_t address;
  bool on_host;
};

enum class Return { kWhenQueued, kWhenDone };

bool IsValid(const End& end, const Access& access) {
  if (!end.on_host) return access.OnDevice();
  // Pageable memory cannot be checked, but a span must not run off the end of pinned memory.
  return end.address && (access.allocation ? !access.OnDevice() : !Locate({end.address, 1, false}).allocation);
}

CUresult Copy(const char* call, End to, End from, size_t bytes, CUstream handle, Return when) {
  return InContext(call, true, [&](Context& context) {
    std::shared_ptr<Stream> stream = FindStream(context, handle);
    if (!stream) return CUDA_ERROR_INVALID_HANDLE;
    if (bytes == 0) return CUDA_SUCCESS;
    Access target = Locate({to.address, bytes, true}), source = Locate({from.address, bytes, false});
    if (!IsValid(to, target) || !IsValid(from, source)) return CUDA_ERROR_INVALID_VALUE;
    bool with_host = to.on_host || from.on_host, local = !with_host && &target.card() == &source.card();
    const char* kind = with_host ? "copy-host" : local ? "copy-local" : "copy-peer";
    auto run = [=] {
      memmove(reinterpret_cast<void*>(to.address), reinterpret_cast<void*>(from.address), bytes);
      AfterAccesses({target}, kind);
      return CUDA_SUCCESS;
    };
    Mark done = Submit(stream, {kind, {}, run}, local ? LocalCost({target, source}, kind) : LinkCost(target, source, kind));
    bool pageable = !target.allocation || !source.allocation;
    return when == Return::kWhenDone || pageable ? Wait(done) : CUDA_SUCCESS;
  });
}

CUresult CopyPeer(const char* call, CUdeviceptr to, CUcontext to_context, CUdeviceptr from, CUcontext from_context,
                  size_t bytes, CUstream stream) {
  CUresult error = Locked(call, [&] {
    return FindContext(to_context) && FindContext(from_context) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_CONTEXT;
  });
  return error ? error : Copy(call, to, from, bytes, stream, Return::kWhenQueued);
}

template <typename Element>
CUresult Set(const char* call, CUdeviceptr address, Element value, size_t count, CUstream handle) {
  bool valid = address % sizeof value == 0 && count <= SIZE_MAX / sizeof value;
  return InContext(call, valid, [&](Context& context) {
    std::shared_ptr<Stream> stream = FindStream(context, handle);
    if (!stream) return CUDA_ERROR_INVALID_HANDLE;
    if (count == 0) return CUDA_SUCCESS;
    Access target = Locate({address, count * sizeof value, true});
    if (!target.OnDevice()) return CUDA_ERROR_INVALID_VALUE;
    auto run = [=] {
      std::fill_n(reinterpret_cast<Element*>(address), count, value);
      AfterAccesses({target}, "set");
      return CUDA_SUCCESS;
    };
    Submit(stream, {"set", {}, run}, LocalCost({target}, "set"));
    return CUDA_SUCCESS;
  });
}

}  // namespace

CUresult cuMemcpyHtoD_v2(CUdeviceptr to, const void* from, size_t bytes) {
  return Copy(__func__, to, from, bytes, nullptr, Return::kWhenDone);
}

CUresult cuMemcpyDtoH_v2(void* to, CUdeviceptr from, size_t bytes) {
  return Copy(__func__, to, from, bytes, nullptr, Return::kWhenDone);
}

CUresult cuMemcpyDtoD_v2(CUdeviceptr to, CUdeviceptr from, size_t bytes) {
  return Copy(__func__, to, from, bytes, nullptr, Return::kWhenQueued);
}

CUresult cuMemcpyHtoDAsync_v2(CUdeviceptr to, const void* from, size_t bytes, CUstream stream) {
  return Copy(__func__, to, from, bytes, stream, Return::kWhenQueued);
}

CUresult cuMemcpyDtoHAsync_v2(void* to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return Copy(__func__, to, from, bytes, stream, Return::kWhenQueued);
}

CUresult cuMemcpyDtoDAsync_v2(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return Copy(__func__, to, from, bytes, stream, Return::kWhenQueued);
}

CUresult cuMemcpyPeer(CUdeviceptr to, CUcontext to_context, CUdeviceptr from, CUcontext from_context, size_t bytes) {
  return CopyPeer(__func__, to, to_context, from, from_context, bytes, nullptr);
}

CUresult cuMemcpyPeerAsync(CUdeviceptr to, CUcontext to_context, CUdeviceptr from, CUcontext from_context, size_t bytes,
                           CUstream stream) {
  return CopyPeer(__func__, to, to_context, from, from_context, bytes, stream);
}

CUresult cuMemsetD8_v2(CUdeviceptr to, unsigned char value, size_t count) { return Set(__func__, to, value, count, nullptr); }

CUresult cuMemsetD32_v2(CUdeviceptr to, unsigned value, size_t count) { return Set(__func__, to, value, count, nullptr); }

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t count, CUstream stream) {
  return Set(__func__, to, value, count, stream);
}

CUresult cuMemsetD32Async(CUdeviceptr to, unsigned value, size_t count, CUstream stream) {
  return Set(__func__, to, value, count, stream);
}
