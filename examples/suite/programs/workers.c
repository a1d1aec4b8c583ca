// Forks workers=N processes that each use the card, as a data loader does.
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "examples/suite/harness.h"

static void work(char** argv) {
  size_t bytes = option(argv, "mib", 8) * MIB;
  use_card(0);
  CUdeviceptr buffer = allocate(bytes);
  check_saxpy(buffer, buffer + bytes / 2, 4096);
  host_work(argv);
  exit(0);
}

int main(int, char** argv) {
  // A child cannot use a driver that its parent has initialised, so the parent never does.
  for (size_t left = option(argv, "workers", 2); left > 0; left--) {
    pid_t child = fork();
    EXPECT(child >= 0);
    if (child == 0) work(argv);
  }
  for (int status; wait(&status) > 0;) EXPECT(status == 0);
}
