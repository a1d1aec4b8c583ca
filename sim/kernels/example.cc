// The kernels of the example tests, and what each asks of a card.
#include "sim/cuda/kernel.h"

#include "cuda/example/example.cu"

namespace {

void Saxpy(sim::Traffic& traffic, float* y, const float* x, float, Index n) {
  traffic.Read(x, n * sizeof *x);
  traffic.Read(y, n * sizeof *y);
  traffic.Write(y, n * sizeof *y);
}

void Histogram(sim::Traffic& traffic, unsigned* bins, const unsigned char* bytes, Index n) {
  traffic.Read(bytes, n);
  traffic.Write(bins, 256 * sizeof *bins);
}

void Matmul(sim::Traffic& traffic, float* c, const float* a, const float* b, Index n) {
  traffic.Read(a, n * n * sizeof *a);
  traffic.Read(b, n * n * sizeof *b);
  traffic.Write(c, n * n * sizeof *c);
  traffic.repeatable = true;
}

void Spin(sim::Traffic& traffic, long long nanoseconds) { traffic.compute_time = nanoseconds; }

[[maybe_unused]] const bool registered[] = {
    sim::Register<example_saxpy>("example_saxpy", Saxpy),
    sim::Register<example_histogram>("example_histogram", Histogram),
    sim::Register<example_matmul>("example_matmul", Matmul),
    sim::Register<example_spin>("example_spin", Spin),
};

}  // namespace
