// Multiplies two matrices. With busy_ms=N it then keeps the card busy, as a benchmark would.
#include "examples/suite/harness.h"
#include "examples/suite/reference.h"

int main(int, char** argv) {
  size_t n = option(argv, "n", 32), bytes = n * n * sizeof(float);
  float *host_a = sample(n * n, 1), *host_b = sample(n * n, 2), *want = sample(n * n, 3), *got = sample(n * n, 4);
  use_card(0);
  CUdeviceptr a = allocate(bytes), b = allocate(bytes), c = allocate(bytes);
  CHECK(cuMemcpyHtoD(a, host_a, bytes));
  CHECK(cuMemcpyHtoD(b, host_b, bytes));
  launch("example_matmul", n * n, (void*[]){&c, &a, &b, &n});
  keep_busy(option(argv, "busy_ms", 0) * MILLISECOND);
  CHECK(cuMemcpyDtoH(got, c, bytes));
  host_work(argv);
  reference_matmul(want, host_a, host_b, n);
  EXPECT(equal(got, want, n * n));
}
