// Counts bytes with atomic additions.
#include <string.h>

#include "examples/suite/harness.h"
#include "examples/suite/reference.h"

int main(int, char** argv) {
  size_t n = option(argv, "n", 4096);
  const unsigned char* bytes = (const unsigned char*)sample(n / sizeof(float) + 1, 1);
  unsigned want[256], got[256];
  use_card(0);
  CUdeviceptr bins = allocate(sizeof got), input = allocate(n);
  CHECK(cuMemsetD32(bins, 0, 256));
  CHECK(cuMemcpyHtoD(input, bytes, n));
  launch("example_histogram", n, (void*[]){&bins, &input, &n});
  CHECK(cuMemcpyDtoH(got, bins, sizeof got));
  host_work(argv);
  reference_histogram(want, bytes, n);
  EXPECT(memcmp(got, want, sizeof got) == 0);
}
