// Lets a .cu file compile as host C++, where its threads run one after another. That is faithful
// only for kernels with no barriers, warp operations or shared memory, so none of those is defined.
#pragma once

#include <vector_functions.h>
#include <vector_types.h>

#ifndef __noinline__
#define __noinline__ __attribute__((noinline))
#endif
#ifndef __launch_bounds__
#define __launch_bounds__(...)
#endif

inline thread_local uint3 threadIdx, blockIdx, blockDim, gridDim;

namespace cuda_host {

// The thread's own clock, at a cycle a nanosecond. Only __nanosleep moves it, and does so at once.
inline thread_local long long cycles;

// Calls thread once for each thread of the grid, with the built-in variables set.
template <typename Thread>
void RunGrid(dim3 grid, dim3 block, Thread thread) {
  gridDim = grid;
  blockDim = block;
  for (unsigned long long b = 0; b < 1ull * grid.x * grid.y * grid.z; b++) {
    blockIdx = make_uint3(b % grid.x, b / grid.x % grid.y, b / grid.x / grid.y);
    for (unsigned row = 0; row < block.y * block.z; row++) {
      threadIdx = make_uint3(0, row % block.y, row / block.y);
      for (unsigned x = 0; x < block.x; x++) {
        threadIdx.x = x;
        thread();
      }
    }
  }
}

}  // namespace cuda_host

inline long long clock64() { return cuda_host::cycles; }
inline void __nanosleep(unsigned nanoseconds) { cuda_host::cycles += nanoseconds; }

inline unsigned atomicAdd(unsigned* sum, unsigned value) {
  return __atomic_fetch_add(sum, value, __ATOMIC_RELAXED);
}

inline unsigned long long atomicAdd(unsigned long long* sum, unsigned long long value) {
  return __atomic_fetch_add(sum, value, __ATOMIC_RELAXED);
}
