// Calls the driver but needs no GPU: an error has a name and a description before cuInit.
#include <string.h>

#include "examples/suite/harness.h"

int main(int, char** argv) {
  CUresult code = option(argv, "code", CUDA_ERROR_INVALID_VALUE);
  const char *name, *description;
  host_work(argv);
  CHECK(cuGetErrorName(code, &name));
  CHECK(cuGetErrorString(code, &description));
  EXPECT(strstr(name, "CUDA_ERROR_") == name);
  EXPECT(*description != '\0');
}
