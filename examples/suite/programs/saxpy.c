// Holds a buffer of mib=N, and checks a kernel at both of its ends. With scratch_mib=N it also takes
// that much for 30 ms, as a library's workspace does.
#include "examples/suite/harness.h"

int main(int, char** argv) {
  size_t bytes = option(argv, "mib", 8) * MIB, scratch = option(argv, "scratch_mib", 0) * MIB;
  size_t n = option(argv, "n", 4096);
  require_cards(1, bytes + scratch + 768 * MIB);
  use_card(0);
  CUdeviceptr buffer = allocate(bytes);
  check_saxpy(buffer, buffer + bytes - n * sizeof(float), n);
  if (scratch) {
    CUdeviceptr workspace = allocate(scratch);
    check_saxpy(workspace, buffer, n);
    hold(30 * MILLISECOND);
    CHECK(cuMemFree(workspace));
  }
  host_work(argv);
  check_saxpy(buffer + bytes - n * sizeof(float), buffer, n);
}
