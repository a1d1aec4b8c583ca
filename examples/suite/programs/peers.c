// Needs two cards: computes on one, copies the result to the other, and reads it there.
#include "examples/suite/harness.h"
#include "examples/suite/reference.h"

int main(int, char** argv) {
  size_t bytes = option(argv, "mib", 8) * MIB, n = 4096;
  float *want = sample(n, 1), *got = sample(n, 2);
  CUcontext contexts[2];
  CUdeviceptr buffers[2];
  require_cards(2, bytes + 768 * MIB);
  for (int card = 0; card < 2; card++) {
    use_card(card);
    CHECK(cuCtxGetCurrent(&contexts[card]));
    buffers[card] = allocate(bytes);
    check_saxpy(buffers[card], buffers[card] + bytes / 2, n - card);
  }
  use_card(0);
  CHECK(cuMemcpyDtoH(want, buffers[0], n * sizeof(float)));
  use_card(1);
  CHECK(cuMemcpyPeer(buffers[1], contexts[1], buffers[0], contexts[0], n * sizeof(float)));
  CHECK(cuMemcpyDtoH(got, buffers[1], n * sizeof(float)));
  host_work(argv);
  EXPECT(equal(got, want, n));
}
