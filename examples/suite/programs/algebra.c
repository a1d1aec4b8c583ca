// Needs no GPU: the host's matrix product is associative and distributes over sums.
#include "examples/suite/harness.h"
#include "examples/suite/reference.h"

int main(int, char** argv) {
  size_t n = option(argv, "n", 8), cells = n * n;
  float *a = sample(cells, 1), *b = sample(cells, 2), *c = sample(cells, 3);
  float *inner = sample(cells, 0), *left = sample(cells, 4), *right = sample(cells, 5);
  host_work(argv);

  reference_matmul(inner, a, b, n);
  reference_matmul(left, inner, c, n);
  reference_matmul(inner, b, c, n);
  reference_matmul(right, a, inner, n);
  EXPECT(equal(left, right, cells));

  reference_matmul(left, a, b, n);
  reference_matmul(inner, a, c, n);
  reference_saxpy(left, inner, 1, cells);
  reference_saxpy(b, c, 1, cells);
  reference_matmul(right, a, b, n);
  EXPECT(equal(left, right, cells));
}
