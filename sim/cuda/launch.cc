// Modules and kernel launches. A module is a real fatbin, but what runs is the host build of the
// same source, found by the kernel's name.
#include <algorithm>

#include "sim/cuda/effects.h"
#include "sim/cuda/launch_limits.h"
#include "sim/cuda/queue.h"

#include "sim/cuda/kernel.h"

using namespace sim;

struct sim::Module {
  Context* context;
  std::string image;
};

namespace {

struct Function {
  CUmodule module;
  const Binder* kernel;
};

struct FatbinHeader {
  uint32_t magic;
  uint16_t version, header_size;
  uint64_t size;
};

constexpr uint32_t kFatbinMagic = 0xba55ed50;

std::map<std::string, Binder>& Kernels() {
  static auto* kernels = new std::map<std::string, Binder>;
  return *kernels;
}

Handles<Function>& Functions() {
  static auto* functions = new Handles<Function>;
  return *functions;
}

// Returns null unless the function's module is still loaded, in that context.
const Binder* FindKernel(const Context* context, CUfunction handle) {
  std::shared_ptr<Function> function = Functions().Find(handle);
  std::shared_ptr<Module> module = function ? TheDriver().modules.Find(function->module) : nullptr;
  return module && module->context == context ? function->kernel : nullptr;
}

uint64_t Volume(dim3 size) { return uint64_t{size.x} * size.y * size.z; }

bool WithinLimits(dim3 grid, dim3 block, unsigned shared_bytes) {
  return grid.x <= kGridWidth && grid.y <= kGridHeight && grid.z <= kGridHeight && Volume(grid) > 0 &&
         block.x <= kThreadsPerBlock && block.y <= kThreadsPerBlock && block.z <= kBlockDepth &&
         Volume(block) > 0 && Volume(block) <= kThreadsPerBlock && shared_bytes <= kSharedBytesPerBlock;
}

bool CanReach(const Context& context, const Access& access) {
  if (!access.allocation) return false;
  const Context* owner = access.allocation->context;
  return access.allocation->pinned || owner == &context || context.peers.count(owner);
}

void Enqueue(const std::shared_ptr<Stream>& stream, const Binder& kernel, void** parameters, dim3 grid, dim3 block) {
  Launch launch = kernel(parameters);
  std::vector<Access> accesses;
  for (const Span& span : launch.traffic.spans) {
    if (CanReach(*stream->context, accesses.emplace_back(Locate(span)))) continue;
    Submit(stream, {"kernel", {}, [] { return CUDA_ERROR_ILLEGAL_ADDRESS; }});
    return;
  }
  uint64_t shape[] = {reinterpret_cast<uint64_t>(&kernel), grid.x, grid.y, grid.z, block.x, block.y, block.z};
  std::string key = launch.arguments.append(reinterpret_cast<const char*>(shape), sizeof shape);
  auto run = [=] {
    if (IsRepeat(key)) return CUDA_SUCCESS;
    launch.run(grid, block);
    AfterAccesses(accesses, "kernel");
    if (launch.traffic.repeatable) RememberLaunch(key, accesses);
    return CUDA_SUCCESS;
  };
  double threads = 1.0 * Volume(grid) * Volume(block);
  Submit(stream, {"kernel", {}, run}, KernelCost(*stream->context->card, accesses, launch.traffic, threads));
}

}  // namespace

void sim::AddKernel(const char* name, Binder binder) { Kernels()[name] = std::move(binder); }

CUresult cuModuleLoadData(CUmodule* handle, const void* image) {
  return InContext(__func__, handle && image, [&](Context& context) {
    FatbinHeader header;
    memcpy(&header.magic, image, sizeof header.magic);
    if (header.magic != kFatbinMagic) return CUDA_ERROR_INVALID_IMAGE;
    memcpy(&header, image, sizeof header);
    std::string bytes(static_cast<const char*>(image), header.header_size + header.size);
    TheDriver().modules.Add(context, std::make_shared<Module>(Module{&context, std::move(bytes)}), handle);
    return CUDA_SUCCESS;
  });
}

CUresult cuModuleUnload(CUmodule handle) {
  return InContext(__func__, true, [&](Context&) {
    return TheDriver().modules.Remove(handle) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
  });
}

CUresult cuModuleGetFunction(CUfunction* handle, CUmodule module_handle, const char* name) {
  return InContext(__func__, handle && name, [&](Context&) {
    std::shared_ptr<Module> module = TheDriver().modules.Find(module_handle);
    if (!module) return CUDA_ERROR_INVALID_HANDLE;
    // A cubin has a section for each kernel's code.
    if (module->image.find(std::string(".text.") + name + '\0') == std::string::npos) return CUDA_ERROR_NOT_FOUND;
    auto kernel = Kernels().find(name);
    if (kernel == Kernels().end()) Fatal(std::string("the kernel ") + name + " has no host build");
    Functions().Add(*module->context, std::make_shared<Function>(Function{module_handle, &kernel->second}), handle);
    return CUDA_SUCCESS;
  });
}

CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, CUfunction function, int threads, size_t shared_bytes) {
  return InContext(__func__, blocks && threads > 0, [&](Context& context) {
    if (!FindKernel(&context, function)) return CUDA_ERROR_INVALID_HANDLE;
    unsigned warps = (threads + kWarp - 1) / kWarp;
    bool fits = warps * kWarp <= kThreadsPerBlock && shared_bytes <= kSharedBytesPerBlock;
    *blocks = fits ? std::min(kBlocksPerMultiprocessor, kThreadsPerMultiprocessor / kWarp / warps) : 0;
    return CUDA_SUCCESS;
  });
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                        unsigned block_y, unsigned block_z, unsigned shared_bytes, CUstream handle, void** parameters,
                        void** extra) {
  dim3 grid(grid_x, grid_y, grid_z), block(block_x, block_y, block_z);
  return InContext(__func__, parameters && !extra && WithinLimits(grid, block, shared_bytes), [&](Context& context) {
    std::shared_ptr<Stream> stream = FindStream(context, handle);
    const Binder* kernel = FindKernel(&context, function);
    if (!kernel || !stream || stream->context != &context) return CUDA_ERROR_INVALID_HANDLE;
    Enqueue(stream, *kernel, parameters, grid, block);
    return CUDA_SUCCESS;
  });
}
