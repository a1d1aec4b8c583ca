// All that a released binary must not be. BUILD.bazel adds an RPATH.
#include <cuda.h>

int main(void) { return cuInit(0); }
