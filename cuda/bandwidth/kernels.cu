// The bandwidth kernels. Each is an operation (what happens to a batch of elements) driven by a
// walk (which elements a thread gets). They are correct for any grid and any block size.
//
// Memory bandwidth is bytes in flight divided by latency, so a thread issues all the loads of a
// batch before it uses any. There are no barriers, warp operations or shared memory, which lets
// the same source run thread by thread on the host.
#include "cuda/bandwidth/access.h"
#include "cuda/bandwidth/launch.h"
#include "cuda/bandwidth/pattern.h"

#ifdef __CUDA_ARCH__
#define BANDWIDTH_UNROLL _Pragma("unroll")
#define BANDWIDTH_NO_UNROLL _Pragma("unroll 1")
#else
#define BANDWIDTH_UNROLL _Pragma("GCC unroll 8")
#define BANDWIDTH_NO_UNROLL
#endif

namespace bandwidth {

// Compares all that it loads with the pattern. That makes every timed read a check of the data,
// at a few integer instructions an element and with no reduction across threads.
template <class Element, class Cache>
struct Read {
  template <int N>
  static __device__ __forceinline__ void apply(const Launch& launch, const Span&, const u64 (&at)[N]) {
    Element values[N];
    BANDWIDTH_UNROLL
    for (int k = 0; k < N; ++k) Cache::load(at[k], values[k]);
    u64 wrong = 0;
    BANDWIDTH_UNROLL
    for (int k = 0; k < N; ++k) {
      values[k] = values[k] ^ expected_at<Element>(launch.pattern, at[k]);
      wrong |= fold(values[k]);
    }
    if (__builtin_expect(wrong == 0, 1)) return;
    BANDWIDTH_UNROLL
    for (int k = 0; k < N; ++k) log_flipped(launch, at[k], values[k]);
  }
};

template <class Element, class Cache>
struct Write {
  template <int N>
  static __device__ __forceinline__ void apply(const Launch& launch, const Span&, const u64 (&at)[N]) {
    BANDWIDTH_UNROLL
    for (int k = 0; k < N; ++k) Cache::store(at[k], expected_at<Element>(launch.pattern, at[k]));
  }
};

template <class Element, class Cache>
struct Copy {
  template <int N>
  static __device__ __forceinline__ void apply(const Launch&, const Span& span, const u64 (&at)[N]) {
    Element values[N];
    BANDWIDTH_UNROLL
    for (int k = 0; k < N; ++k) Cache::load(at[k], values[k]);
    BANDWIDTH_UNROLL
    for (int k = 0; k < N; ++k) Cache::store(at[k] + span.elements * sizeof(Element), values[k]);
  }
};

// A block takes tiles of N * blockDim.x adjacent elements. With a block for each tile the loop
// runs once, and the hardware's block scheduler balances the multiprocessors.
template <class Operation, class Element, int N>
struct Contiguous {
  static __device__ __forceinline__ void run(const Launch& launch, const Span& span) {
    const u64 row = u64{blockDim.x} * sizeof(Element);
    const u64 end = span.address + span.elements * sizeof(Element);
    u64 next = span.address + (blockIdx.x - span.first_block) * N * row + threadIdx.x * sizeof(Element);
    BANDWIDTH_NO_UNROLL
    for (; next + (N - 1) * row < end; next += span.blocks * N * row) {
      u64 at[N];
      BANDWIDTH_UNROLL
      for (int k = 0; k < N; ++k) at[k] = next + k * row;
      Operation::apply(launch, span, at);
    }
    BANDWIDTH_NO_UNROLL
    for (; N > 1 && next < end; next += row) {
      const u64 at[1] = {next};
      Operation::apply(launch, span, at);
    }
  }
};

// Visits (i * stride) % elements. A thread divides twice and then steps by addition, because a
// 64-bit division for each element would measure the arithmetic units.
template <class Operation, class Element, int N>
struct Strided {
  static __device__ __forceinline__ void run(const Launch& launch, const Span& span) {
    const u64 threads = span.blocks * blockDim.x;
    u64 i = (blockIdx.x - span.first_block) * blockDim.x + threadIdx.x;
    if (i >= span.elements) return;
    Cursor cursor = {i * span.stride % span.elements, threads * span.stride % span.elements};
    BANDWIDTH_NO_UNROLL
    for (; i + (N - 1) * threads < span.elements; i += N * threads) {
      u64 at[N];
      BANDWIDTH_UNROLL
      for (int k = 0; k < N; ++k) at[k] = cursor.take(span);
      Operation::apply(launch, span, at);
    }
    BANDWIDTH_NO_UNROLL
    for (; i < span.elements; i += threads) {
      const u64 at[1] = {cursor.take(span)};
      Operation::apply(launch, span, at);
    }
  }

  struct Cursor {
    u64 index, step;

    __device__ __forceinline__ u64 take(const Span& span) {
      const u64 address = span.address + index * sizeof(Element);
      index += step;
      if (index >= span.elements) index -= span.elements;
      return address;
    }
  };
};

// The span that this block works on.
__device__ __forceinline__ Span span_of_block(const Launch& launch) {
  if (launch.table_size == 0) return launch.span;
  const auto* table = reinterpret_cast<const Span*>(launch.table);
  u64 low = 0, high = launch.table_size;
  while (high - low > 1) {
    const u64 middle = (low + high) / 2;
    if (table[middle].first_block <= blockIdx.x) {
      low = middle;
    } else {
      high = middle;
    }
  }
  return table[low];
}

// Asking for only one resident block stops ptxas from moving loads behind stores to save registers.
#define BANDWIDTH_DEFINE(name, Operation, Walk, Element, unroll, Cache)                     \
  extern "C" __global__ void __launch_bounds__(1024, 1) bandwidth_##name(const Launch launch) { \
    Walk<Operation<Element, Cache>, Element, unroll>::run(launch, span_of_block(launch));   \
  }

BANDWIDTH_KERNELS(BANDWIDTH_DEFINE)

}  // namespace bandwidth
