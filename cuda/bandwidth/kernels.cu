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

// array[index] by selection, since indexing by a variable would move the array out of registers.
template <class T, int N>
__device__ __forceinline__ T pick(const T (&array)[N], int index) {
  T picked = array[0];
  BANDWIDTH_UNROLL
  for (int k = 1; k < N; ++k) {
    if (k == index) picked = array[k];
  }
  return picked;
}

// An operation's apply<N> handles the next N addresses of a cursor.

// Compares all that it loads with the pattern. That makes every timed read a check of the data,
// at a few integer instructions an element and with no reduction across threads.
template <class Element, class Cache>
struct Read {
  template <int N, class Cursor>
  static __device__ __forceinline__ void apply(const Launch& launch, const Span&, Cursor& cursor) {
    Cursor replay = cursor;
    u64 at[N];
    Element values[N];
    BANDWIDTH_UNROLL
    for (int k = 0; k < N; ++k) Cache::load(at[k] = cursor.take(), values[k]);
    u64 wrong = 0;
    BANDWIDTH_UNROLL
    for (int k = 0; k < N; ++k) {
      values[k] = values[k] ^ expected_at<Element>(launch.pattern, at[k]);
      wrong |= fold(values[k]);
    }
    if (__builtin_expect(wrong == 0, 1)) return;
    // A rolled loop that works the addresses out again, so that it costs the fast path no registers.
    BANDWIDTH_NO_UNROLL
    for (int k = 0; k < N; ++k) log_flipped(launch, replay.take(), pick(values, k));
  }
};

template <class Element, class Cache>
struct Write {
  template <int N, class Cursor>
  static __device__ __forceinline__ void apply(const Launch& launch, const Span&, Cursor& cursor) {
    BANDWIDTH_UNROLL
    for (int k = 0; k < N; ++k) {
      const u64 at = cursor.take();
      Cache::store(at, expected_at<Element>(launch.pattern, at));
    }
  }
};

template <class Element, class Cache>
struct Copy {
  template <int N, class Cursor>
  static __device__ __forceinline__ void apply(const Launch&, const Span& span, Cursor& cursor) {
    u64 at[N];
    Element values[N];
    BANDWIDTH_UNROLL
    for (int k = 0; k < N; ++k) Cache::load(at[k] = cursor.take(), values[k]);
    BANDWIDTH_UNROLL
    for (int k = 0; k < N; ++k) Cache::store(at[k] + span.elements * sizeof(Element), values[k]);
  }
};

// A block takes tiles of N rows, each of blockDim.x adjacent elements. With a block for each tile
// the loop runs once, and the hardware's block scheduler balances the multiprocessors.
template <class Operation, class Element, int N>
struct Contiguous {
  struct Cursor {
    u64 address, row;

    __device__ __forceinline__ u64 take() {
      address += row;
      return address - row;
    }
  };

  static __device__ __forceinline__ void run(const Launch& launch, const Span& span) {
    const u64 row = u64{blockDim.x} * sizeof(Element);
    const u64 end = span.address + span.elements * sizeof(Element);
    const u64 tile = span.address + (blockIdx.x - span.first_block) * N * row;
    Cursor cursor = {tile + threadIdx.x * sizeof(Element), row};
    BANDWIDTH_NO_UNROLL
    for (; cursor.address + (N - 1) * row < end; cursor.address += (span.blocks - 1) * N * row) {
      Operation::template apply<N>(launch, span, cursor);
    }
    BANDWIDTH_NO_UNROLL
    while (N > 1 && cursor.address < end) Operation::template apply<1>(launch, span, cursor);
  }
};

// Visits (i * stride) % elements. A thread divides twice and then steps by addition, because a
// 64-bit division for each element would measure the arithmetic units.
template <class Operation, class Element, int N>
struct Strided {
  struct Cursor {
    u64 base, elements, index, step;

    __device__ __forceinline__ u64 take() {
      const u64 address = base + index * sizeof(Element);
      index += step;
      if (index >= elements) index -= elements;
      return address;
    }
  };

  static __device__ __forceinline__ void run(const Launch& launch, const Span& span) {
    const u64 n = span.elements;
    const u64 threads = span.blocks * blockDim.x;
    u64 i = (blockIdx.x - span.first_block) * blockDim.x + threadIdx.x;
    if (i >= n) return;
    Cursor cursor = {span.address, n, i * span.stride % n, threads * span.stride % n};
    BANDWIDTH_NO_UNROLL
    for (; i + (N - 1) * threads < n; i += N * threads) Operation::template apply<N>(launch, span, cursor);
    BANDWIDTH_NO_UNROLL
    for (; i < n; i += threads) Operation::template apply<1>(launch, span, cursor);
  }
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
