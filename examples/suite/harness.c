#include "examples/suite/harness.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "examples/suite/reference.h"

void expect(int holds, const char* condition, const char* file, int line) {
  if (holds) return;
  fprintf(stderr, "%s:%d: expected %s\n", file, line, condition);
  exit(1);
}

size_t option(char** argv, const char* name, size_t fallback) {
  size_t length = strlen(name);
  while (*++argv) {
    if (strncmp(*argv, name, length) != 0 || (*argv)[length] != '=') continue;
    char* end;
    size_t value = strtoull(*argv + length + 1, &end, 10);
    EXPECT(*end == '\0');
    return value;
  }
  return fallback;
}

static void write_to(const char* variable, const char* format, const char* reason) {
  FILE* file = getenv(variable) ? fopen(getenv(variable), "w") : NULL;
  if (!file) return;
  fprintf(file, format, reason);
  fclose(file);
}

// Bazel has no exit status for a skip, so it goes in the test's log, its warnings and its XML.
static void skip(const char* reason) {
  printf("SKIPPED: %s\n", reason);
  write_to("TEST_WARNINGS_OUTPUT_FILE", "SKIPPED: %s\n", reason);
  write_to("XML_OUTPUT_FILE",
           "<testsuites><testsuite name=\"example\" tests=\"1\" skipped=\"1\"><testcase name=\"example\">"
           "<skipped message=\"%s\"/></testcase></testsuite></testsuites>\n",
           reason);
  exit(0);
}

void require_cards(int count, size_t bytes) {
  char reason[64];
  EXPECT(card_count() > 0);
  snprintf(reason, sizeof reason, "needs %d cards, sees %d", count, card_count());
  if (card_count() < count) skip(reason);
  for (CUdevice device = 0; device < count; device++) {
    size_t total;
    CHECK(cuDeviceTotalMem(&total, device));
    snprintf(reason, sizeof reason, "needs a card of %zu MiB, sees %zu", bytes / MIB, total / MIB);
    if (total < bytes) skip(reason);
  }
}

void host_work(char** argv) { hold(option(argv, "host_ms", 0) * MILLISECOND); }

CUdeviceptr allocate(size_t bytes) {
  CUdeviceptr address;
  CHECK(cuMemAlloc(&address, bytes));
  return address;
}

void check_saxpy(CUdeviceptr y, CUdeviceptr x, size_t n) {
  float a = 3, *host_x = sample(n, 1), *want = sample(n, 2), *got = sample(n, 0);
  CHECK(cuMemcpyHtoD(x, host_x, n * sizeof a));
  CHECK(cuMemcpyHtoD(y, want, n * sizeof a));
  launch("example_saxpy", n, (void*[]){&y, &x, &a, &n});
  CHECK(cuMemcpyDtoH(got, y, n * sizeof a));
  reference_saxpy(want, host_x, a, n);
  EXPECT(equal(got, want, n));
  free(host_x);
  free(want);
  free(got);
}
