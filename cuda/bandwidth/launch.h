// The argument of every bandwidth kernel, and the list of those kernels.
//
// Every field is a 64-bit integer, so the layout is the same for nvcc, the host compiler and the
// Go mirror of these structures in cuda/kernels.
#ifndef GPUCI_CUDA_BANDWIDTH_LAUNCH_H_
#define GPUCI_CUDA_BANDWIDTH_LAUNCH_H_

namespace bandwidth {

using u8 = unsigned char;
using u32 = unsigned int;
using u64 = unsigned long long;

// The widest element that one instruction moves on every supported card.
struct alignas(16) u128 {
  u64 low, high;
};

// A run of elements, and the blocks of the grid that work on it.
struct Span {
  u64 address;   // Aligned to the element.
  u64 elements;  // A copy reads this many and writes as many directly after them.
  u64 stride;    // Strided kernels visit (i * stride) % elements. Below 2^32, coprime to elements.
  u64 first_block;
  u64 blocks;  // At least one. For strided kernels, blocks * threads is at most 2^32.
};

// The 8-byte word at address a should hold (a / 8) * multiplier + addend. An odd multiplier gives
// every word a value of its own, so two addresses that reach the same cell are caught.
struct Pattern {
  u64 multiplier, addend;
};

struct Mismatch {
  u64 address;  // Of an aligned 8-byte word.
  u64 flipped;  // The bits of it that were read and differ from the pattern.
};

constexpr u64 kMismatchesKept = 16;

// Counts every wrong word that is read, and keeps the first few.
struct MismatchLog {
  u64 count;
  Mismatch kept[kMismatchesKept];
};

struct Launch {
  Span span;       // The work of the whole grid, when there is no table.
  u64 table;       // Address of table_size Spans, in order of first_block, that share the grid.
  u64 table_size;  // Zero for no table.
  Pattern pattern;
  u64 log;  // Address of the MismatchLog, for kernels that read.
};

}  // namespace bandwidth

// BANDWIDTH_KERNELS(X) calls X(name, operation, walk, element, unroll, cache policy) for each
// kernel. `unroll` is the number of accesses that one thread keeps in flight.
#define BANDWIDTH_KERNELS(X)                      \
  BANDWIDTH_FAMILY(X, read, Read)                 \
  BANDWIDTH_FAMILY(X, write, Write)               \
  BANDWIDTH_FAMILY(X, copy, Copy)                 \
  X(fill, Write, Contiguous, u128, 4, Cached)     \
  X(verify, Read, Contiguous, u128, 4, Cached)

#define BANDWIDTH_FAMILY(X, name, Operation)                         \
  X(name##_1_x4, Operation, Contiguous, u8, 4, Cached)               \
  X(name##_4_x4, Operation, Contiguous, u32, 4, Cached)              \
  X(name##_8_x4, Operation, Contiguous, u64, 4, Cached)              \
  X(name##_16_x1, Operation, Contiguous, u128, 1, Cached)            \
  X(name##_16_x2, Operation, Contiguous, u128, 2, Cached)            \
  X(name##_16_x4, Operation, Contiguous, u128, 4, Cached)            \
  X(name##_16_x8, Operation, Contiguous, u128, 8, Cached)            \
  X(name##_16_x1_stream, Operation, Contiguous, u128, 1, Streaming)  \
  X(name##_16_x2_stream, Operation, Contiguous, u128, 2, Streaming)  \
  X(name##_16_x4_stream, Operation, Contiguous, u128, 4, Streaming)  \
  X(name##_16_x8_stream, Operation, Contiguous, u128, 8, Streaming)  \
  X(r##name##_1_x4, Operation, Strided, u8, 4, Cached)               \
  X(r##name##_4_x4, Operation, Strided, u32, 4, Cached)              \
  X(r##name##_8_x4, Operation, Strided, u64, 4, Cached)              \
  X(r##name##_16_x4, Operation, Strided, u128, 4, Cached)

#endif  // GPUCI_CUDA_BANDWIDTH_LAUNCH_H_
