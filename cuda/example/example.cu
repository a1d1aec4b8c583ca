// The kernels of the example tests. Each is correct for any grid.

namespace {

using Index = unsigned long long;

__device__ Index first_index() { return Index{blockIdx.x} * blockDim.x + threadIdx.x; }
__device__ Index index_step() { return Index{gridDim.x} * blockDim.x; }

__device__ long long nanoseconds_now() {
#ifdef __CUDA_ARCH__
  long long now;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  return now;
#else
  return clock64();
#endif
}

}  // namespace

// y = a * x + y
extern "C" __global__ void example_saxpy(float* y, const float* x, float a, Index n) {
  for (Index i = first_index(); i < n; i += index_step()) y[i] += a * x[i];
}

// Counts each of the 256 values of a byte.
extern "C" __global__ void example_histogram(unsigned* bins, const unsigned char* bytes, Index n) {
  for (Index i = first_index(); i < n; i += index_step()) atomicAdd(&bins[bytes[i]], 1u);
}

// c = a * b, for n by n matrices stored by rows.
extern "C" __global__ void example_matmul(float* c, const float* a, const float* b, Index n) {
  for (Index i = first_index(); i < n * n; i += index_step()) {
    float sum = 0;
    for (Index k = 0; k < n; k++) sum += a[i / n * n + k] * b[k * n + i % n];
    c[i] = sum;
  }
}

// Keeps the card busy. A long gap between two readings of the clock was another process's turn on
// the card, and does not count.
extern "C" __global__ void example_spin(long long nanoseconds) {
  constexpr long long kStep = 10000, kLongestGap = 5 * kStep;
  for (long long last = nanoseconds_now(); nanoseconds > 0;) {
    __nanosleep(kStep);
    const long long now = nanoseconds_now();
    nanoseconds -= now - last < kLongestGap ? now - last : kLongestGap;
    last = now;
  }
}
