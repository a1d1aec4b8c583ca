// The steps that use the GPU.
#include <stdio.h>
#include <stdlib.h>

#include "cuda/example/example.h"
#include "sim/workload/workload.h"

enum { kMaxAllocations = 1024 };

static int card;
static CUdeviceptr allocations[kMaxAllocations];
static int allocated;

static CUdeviceptr* next_allocation(void) {
  if (allocated == kMaxAllocations) refuse("too many allocations", "free some");
  return &allocations[allocated++];
}

static void allocate(size_t bytes) { CHECK(cuMemAlloc(next_allocation(), bytes)); }

static void select_card(const char* ordinal) { card = parse_count(ordinal); }

static void init(const char*) { card_count(); }

static void context(const char*) { use_card(card); }

static void alloc(const char* size) {
  use_card(card);
  allocate(parse_size(size));
}

static void managed(const char* size) {
  use_card(card);
  size_t bytes = parse_size(size);
  CUdeviceptr* address = next_allocation();
  CHECK(cuMemAllocManaged(address, bytes, CU_MEM_ATTACH_GLOBAL));
  // A real driver moves the pages to the card when the card first writes to them. Nothing waits for
  // the write, so the simulated driver takes no host memory for it until the allocation is freed.
  CHECK(cuMemsetD8Async(*address, 0, bytes, NULL));
}

static void alloc_each(const char* size) {
  for (int ordinal = 0; ordinal == 0 || ordinal < card_count(); ordinal++) {
    use_card(ordinal);
    allocate(parse_size(size));
  }
}

static void leave(const char* size) {
  size_t left = parse_size(size), available, total;
  use_card(card);
  CHECK(cuMemGetInfo(&available, &total));
  if (available >= left + 2 * MIB) allocate((available - left) / (2 * MIB) * (2 * MIB));
}

static void free_last(const char*) {
  if (allocated == 0) refuse("nothing is allocated", "free");
  CHECK(cuMemFree(allocations[--allocated]));
}

static void close_all(const char*) {
  while (allocated > 0) free_last(NULL);
  release_cards();
}

static void busy(const char* duration) {
  use_card(card);
  keep_busy(parse_duration(duration));
}

static void need(const char* count) {
  if (card_count() >= parse_count(count)) return;
  printf("SKIPPED: needs %s cards, sees %d\n", count, card_count());
  exit(0);
}

static void uuids(const char*) {
  for (CUdevice device = 0; device < card_count(); device++) {
    CUuuid uuid;
    CHECK(cuDeviceGetUuid(&uuid, device));
    printf("%sGPU", device ? "," : "");
    for (int i = 0; i < 16; i++) printf(i <= 10 && i != 2 && i % 2 == 0 ? "-%02x" : "%02x", uuid.bytes[i] & 0xff);
  }
  puts("");
}

const struct step gpu_steps[] = {
    {"card=N", select_card, "use the Nth visible card from here on; at first, 0"},
    {"init", init, "initialise the driver, with no context"},
    {"context", context, "create the card's context, as any step that needs it does"},
    {"alloc=SIZE", alloc, "allocate on the card"},
    {"managed=SIZE", managed, "allocate managed memory, which process lists leave out"},
    {"alloc-each=SIZE", alloc_each, "allocate on every visible card"},
    {"leave=SIZE", leave, "allocate all the card's free memory but SIZE"},
    {"free", free_last, "free the latest allocation"},
    {"close", close_all, "free everything and destroy every context"},
    {"busy=DURATION", busy, "run kernels on the card"},
    {"need=N", need, "with fewer than N visible cards, print SKIPPED and exit 0"},
    {"uuids", uuids, "print the visible cards' UUIDs on one line, with commas"},
    {0},
};
