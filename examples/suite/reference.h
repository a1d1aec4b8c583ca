// Host versions of the example kernels, which the GPU's results are compared with.
#pragma once

#include <stddef.h>

// Returns n small whole numbers, so that sums and products are exact on any hardware.
float* sample(size_t n, unsigned seed);
int equal(const float* a, const float* b, size_t n);

void reference_saxpy(float* y, const float* x, float a, size_t n);
void reference_histogram(unsigned bins[256], const unsigned char* bytes, size_t n);
void reference_matmul(float* c, const float* a, const float* b, size_t n);
