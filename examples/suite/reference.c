#include "examples/suite/reference.h"

#include <stdlib.h>

float* sample(size_t n, unsigned seed) {
  float* values = malloc(n * sizeof *values);
  if (!values) abort();
  for (size_t i = 0; i < n; i++) values[i] = rand_r(&seed) % 17 - 8;
  return values;
}

int equal(const float* a, const float* b, size_t n) {
  while (n > 0 && a[n - 1] == b[n - 1]) n--;
  return n == 0;
}

void reference_saxpy(float* y, const float* x, float a, size_t n) {
  for (size_t i = 0; i < n; i++) y[i] += a * x[i];
}

void reference_histogram(unsigned bins[256], const unsigned char* bytes, size_t n) {
  for (int bin = 0; bin < 256; bin++) bins[bin] = 0;
  for (size_t i = 0; i < n; i++) bins[bytes[i]]++;
}

void reference_matmul(float* c, const float* a, const float* b, size_t n) {
  for (size_t i = 0; i < n * n; i++) c[i] = 0;
  for (size_t row = 0; row < n; row++) {
    for (size_t k = 0; k < n; k++) reference_saxpy(c + row * n, b + k * n, a[row * n + k], n);
  }
}
