// Loads and stores of global memory, under two cache policies.
//
// Addresses reach the kernels as integers, so the compiler cannot tell that they are global. Each
// access is therefore spelled in PTX: it is one instruction of the full width, which the front end
// can neither narrow nor drop. Built for the host, they are ordinary accesses.
#ifndef GPUCI_CUDA_BANDWIDTH_ACCESS_H_
#define GPUCI_CUDA_BANDWIDTH_ACCESS_H_

#include "cuda/bandwidth/launch.h"

namespace bandwidth {

#ifdef __CUDA_ARCH__

// The hardware's default policy.
struct Cached {
  static __device__ __forceinline__ void load(u64 address, u8& value) {
    u32 wide;
    asm volatile("ld.global.u8 %0, [%1];" : "=r"(wide) : "l"(address));
    value = static_cast<u8>(wide);
  }
  static __device__ __forceinline__ void load(u64 address, u32& value) {
    asm volatile("ld.global.u32 %0, [%1];" : "=r"(value) : "l"(address));
  }
  static __device__ __forceinline__ void load(u64 address, u64& value) {
    asm volatile("ld.global.u64 %0, [%1];" : "=l"(value) : "l"(address));
  }
  static __device__ __forceinline__ void load(u64 address, u128& value) {
    asm volatile("ld.global.v2.u64 {%0, %1}, [%2];" : "=l"(value.low), "=l"(value.high) : "l"(address));
  }
  static __device__ __forceinline__ void store(u64 address, u8 value) {
    asm volatile("st.global.u8 [%0], %1;" : : "l"(address), "r"(static_cast<u32>(value)));
  }
  static __device__ __forceinline__ void store(u64 address, u32 value) {
    asm volatile("st.global.u32 [%0], %1;" : : "l"(address), "r"(value));
  }
  static __device__ __forceinline__ void store(u64 address, u64 value) {
    asm volatile("st.global.u64 [%0], %1;" : : "l"(address), "l"(value));
  }
  static __device__ __forceinline__ void store(u64 address, u128 value) {
    asm volatile("st.global.v2.u64 [%0], {%1, %2};" : : "l"(address), "l"(value.low), "l"(value.high));
  }
};

#if __CUDA_ARCH__ >= 800
#define BANDWIDTH_STREAMING_LOAD "ld.global.nc.L1::no_allocate.L2::256B"
#else
#define BANDWIDTH_STREAMING_LOAD "ld.global.nc.L1::no_allocate"
#endif

// For data that is touched once: loads leave L1 alone and fetch 256 bytes at a time into L2, and
// stored lines are the first to be evicted. The read-only path is safe because no kernel writes
// what it reads.
struct Streaming {
  static __device__ __forceinline__ void load(u64 address, u128& value) {
    asm volatile(BANDWIDTH_STREAMING_LOAD ".v2.u64 {%0, %1}, [%2];"
                 : "=l"(value.low), "=l"(value.high)
                 : "l"(address));
  }
  static __device__ __forceinline__ void store(u64 address, u128 value) {
    asm volatile("st.global.cs.v2.u64 [%0], {%1, %2};" : : "l"(address), "l"(value.low), "l"(value.high));
  }
};

#else

struct Cached {
  template <class Element>
  static __device__ __forceinline__ void load(u64 address, Element& value) {
    value = *reinterpret_cast<const Element*>(address);
  }
  template <class Element>
  static __device__ __forceinline__ void store(u64 address, Element value) {
    *reinterpret_cast<Element*>(address) = value;
  }
};

struct Streaming : Cached {};

#endif

}  // namespace bandwidth

#endif  // GPUCI_CUDA_BANDWIDTH_ACCESS_H_
