// Contexts: their cost, their lifetime, and which one a thread has.
#include "sim/cuda/memory.h"
#include "sim/cuda/queue.h"
#include "sim/machine/usage.h"

using namespace sim;

namespace {

CUcontext HandleOf(Context* context) { return reinterpret_cast<CUcontext>(context); }

// Contexts are never freed, so that a stale handle on another thread stays detectable.
Context& Add(CUdevice device, bool primary) {
  Context& context = *TheDriver().contexts.emplace_back(new Context);
  context.device = device;
  context.card = TheDriver().devices[device];
  context.primary = primary;
  return context;
}

Context& Primary(CUdevice device) {
  for (auto& context : TheDriver().contexts) {
    if (context->primary && context->device == device) return *context;
  }
  return Add(device, true);
}

CUresult Open(Context& context, CUcontext* handle) {
  if (TheDriver().sticky_error) return TheDriver().sticky_error;
  if (!context.slot) {
    Opening opening = OpenContext(*context.card);
    if (!opening.slot) return opening.taken ? CUDA_ERROR_DEVICE_UNAVAILABLE : CUDA_ERROR_OUT_OF_MEMORY;
    context.slot = opening.slot;
    NewStream(context, true);
  }
  context.retained++;
  *handle = HandleOf(&context);
  return CUDA_SUCCESS;
}

void Close(Context& context) {
  Driver& driver = TheDriver();
  Synchronize(context);
  context.streams.clear();
  context.peers.clear();
  for (auto& other : driver.contexts) other->peers.erase(&context);
  size_t leaked = driver.streams.RemoveAllOf(&context) + driver.events.RemoveAllOf(&context) +
                  driver.modules.RemoveAllOf(&context) + FreeAllOf(context);
  CloseContext(*context.slot, leaked);
  context.slot = nullptr;
}

CUresult Push(CUcontext handle) {
  Context* context = FindContext(handle);
  if (!context) return CUDA_ERROR_INVALID_CONTEXT;
  ContextStack().push_back(context);
  return CUDA_SUCCESS;
}

}  // namespace

Context* sim::FindContext(CUcontext handle) {
  for (auto& context : TheDriver().contexts) {
    if (HandleOf(context.get()) == handle && context->slot) return context.get();
  }
  return nullptr;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* handle, CUdevice device) {
  return OnDevice(__func__, device, handle, [&](const Card&) { return Open(Primary(device), handle); });
}

CUresult cuDevicePrimaryCtxRelease_v2(CUdevice device) {
  return OnDevice(__func__, device, true, [&](const Card&) {
    Context& context = Primary(device);
    if (context.retained == 0) return CUDA_ERROR_INVALID_CONTEXT;
    if (--context.retained == 0) Close(context);
    return CUDA_SUCCESS;
  });
}

CUresult cuCtxCreate_v2(CUcontext* handle, unsigned, CUdevice device) {
  return OnDevice(__func__, device, handle, [&](const Card&) {
    CUresult error = Open(Add(device, false), handle);
    return error ? error : Push(*handle);
  });
}

CUresult cuCtxDestroy_v2(CUcontext handle) {
  return Locked(__func__, [&] {
    Context* context = FindContext(handle);
    if (!context || context->primary) return CUDA_ERROR_INVALID_CONTEXT;
    Close(*context);
    if (!ContextStack().empty() && ContextStack().back() == context) ContextStack().pop_back();
    return CUDA_SUCCESS;
  });
}

CUresult cuCtxSetCurrent(CUcontext handle) {
  return Locked(__func__, [&] {
    if (handle && !FindContext(handle)) return CUDA_ERROR_INVALID_CONTEXT;
    if (!ContextStack().empty()) ContextStack().pop_back();
    return handle ? Push(handle) : CUDA_SUCCESS;
  });
}

CUresult cuCtxGetCurrent(CUcontext* handle) {
  return Locked(__func__, [&] {
    if (!handle) return CUDA_ERROR_INVALID_VALUE;
    *handle = ContextStack().empty() ? nullptr : HandleOf(ContextStack().back());
    return CUDA_SUCCESS;
  });
}

CUresult cuCtxPushCurrent_v2(CUcontext handle) {
  return Locked(__func__, [&] { return Push(handle); });
}

CUresult cuCtxPopCurrent_v2(CUcontext* handle) {
  return Locked(__func__, [&] {
    if (ContextStack().empty()) return CUDA_ERROR_INVALID_CONTEXT;
    if (handle) *handle = HandleOf(ContextStack().back());
    ContextStack().pop_back();
    return CUDA_SUCCESS;
  });
}

CUresult cuCtxGetDevice(CUdevice* device) {
  return InContext(__func__, device, [&](Context& context) {
    *device = context.device;
    return CUDA_SUCCESS;
  });
}

CUresult cuCtxSynchronize() {
  return InContext(__func__, true, [](Context& context) { return Synchronize(context); });
}
