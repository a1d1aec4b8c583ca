// What each element of memory should hold, and the record of those that do not.
#ifndef GPUCI_CUDA_BANDWIDTH_PATTERN_H_
#define GPUCI_CUDA_BANDWIDTH_PATTERN_H_

#include "cuda/bandwidth/launch.h"

namespace bandwidth {

// The value of the aligned word that contains `address`.
__device__ __forceinline__ u64 word_at(const Pattern& pattern, u64 address) {
  return (address >> 3) * pattern.multiplier + pattern.addend;
}

// Narrow elements are little-endian pieces of their word, so every width sees the same bytes.
template <class Element>
__device__ __forceinline__ Element expected_at(const Pattern& pattern, u64 address) {
  return static_cast<Element>(word_at(pattern, address) >> (address & (8 - sizeof(Element))) * 8);
}

template <>
__device__ __forceinline__ u128 expected_at<u128>(const Pattern& pattern, u64 address) {
  const u64 low = word_at(pattern, address);
  return {low, low + pattern.multiplier};
}

__device__ __forceinline__ u128 operator^(u128 a, u128 b) { return {a.low ^ b.low, a.high ^ b.high}; }

// Zero exactly when no bit is set.
__device__ __forceinline__ u64 fold(u64 bits) { return bits; }
__device__ __forceinline__ u64 fold(u128 bits) { return bits.low | bits.high; }

// Logs the bits of the element at `address` that differ from the pattern, if any do.
__device__ __forceinline__ void log_flipped(const Launch& launch, u64 address, u64 flipped) {
  if (flipped == 0) return;
  auto* log = reinterpret_cast<MismatchLog*>(launch.log);
  const u64 slot = atomicAdd(&log->count, 1ULL);
  if (slot < kMismatchesKept) log->kept[slot] = {address & ~7ULL, flipped << (address & 7) * 8};
}

__device__ __forceinline__ void log_flipped(const Launch& launch, u64 address, u128 flipped) {
  log_flipped(launch, address, flipped.low);
  log_flipped(launch, address + 8, flipped.high);
}

}  // namespace bandwidth

#endif  // GPUCI_CUDA_BANDWIDTH_PATTERN_H_
