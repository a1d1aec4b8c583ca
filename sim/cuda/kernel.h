// Makes a kernel known to the simulated driver. Include this header, then the .cu file, then:
//
//   void CopyTraffic(sim::Traffic& traffic, int* to, const int* from, size_t n) { ... }
//   const bool registered = sim::Register<copy>("copy", CopyTraffic);
#pragma once

#include <cstring>
#include <functional>
#include <string>
#include <tuple>
#include <utility>

#include "cuda/private/host.h"
#include "sim/cuda/traffic.h"

namespace sim {

// A kernel with its arguments.
struct Launch {
  Traffic traffic;
  std::string arguments;  // The arguments' raw bytes.
  std::function<void(dim3 grid, dim3 block)> run;
};

// Takes cuLaunchKernel's kernelParams.
using Binder = std::function<Launch(void** parameters)>;

void AddKernel(const char* name, Binder binder);

namespace internal {

template <typename T>
T Take(const void* parameter, std::string& bytes) {
  T value;
  memcpy(&value, parameter, sizeof value);
  bytes.append(static_cast<const char*>(parameter), sizeof value);
  return value;
}

template <auto kKernel, typename Describe, typename... Parameter, size_t... kIndex>
Launch Bind(Describe describe, void** parameters, void (*)(Parameter...), std::index_sequence<kIndex...>) {
  Launch launch;
  std::tuple<Parameter...> arguments{Take<Parameter>(parameters[kIndex], launch.arguments)...};
  describe(launch.traffic, std::get<kIndex>(arguments)...);
  launch.run = [arguments](dim3 grid, dim3 block) {
    cuda_host::RunGrid(grid, block, [arguments] { kKernel(std::get<kIndex>(arguments)...); });
  };
  return launch;
}

template <typename... Parameter>
std::index_sequence_for<Parameter...> Indices(void (*)(Parameter...));

}  // namespace internal

// describe takes a Traffic& and the kernel's own parameters. It is called at the launch, before
// any queued work has run.
template <auto kKernel, typename Describe>
bool Register(const char* name, Describe describe) {
  AddKernel(name, [describe](void** parameters) {
    return internal::Bind<kKernel>(describe, parameters, kKernel, decltype(internal::Indices(kKernel)){});
  });
  return true;
}

}  // namespace sim
