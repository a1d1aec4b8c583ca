// Runs every kernel on the host, under ASan and UBSan. Buffers are exactly as large as their span,
// so an overrun is caught, and the expected bytes are worked out here without the kernels' helpers.
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <numeric>
#include <string>
#include <vector>

#include "cuda/private/host.h"
// The shim must come first.
#include "cuda/bandwidth/kernels.cu"

namespace bandwidth {
namespace {

struct Kernel {
  std::string name, operation, walk;
  u64 width, unroll;
  void (*entry)(Launch);
};

#define BANDWIDTH_LIST(name, Operation, Walk, Element, unroll, Cache) \
  {#name, #Operation, #Walk, sizeof(Element), unroll, bandwidth_##name},
const Kernel kKernels[] = {BANDWIDTH_KERNELS(BANDWIDTH_LIST)};

constexpr Pattern kPattern = {0x9e3779b97f4a7c15, 0x0123456789abcdef};

std::string current;  // The case under test.

#define CHECK(condition)                                                             \
  if (!(condition)) {                                                                \
    fprintf(stderr, "line %d: %s: failed: %s\n", __LINE__, current.c_str(), #condition); \
    exit(1);                                                                         \
  }

u8 RightByte(u64 address) { return (address / 8 * kPattern.multiplier + kPattern.addend) >> address % 8 * 8; }
u8& ByteAt(u64 address) { return *reinterpret_cast<u8*>(address); }

void Fill(u64 address, u64 bytes, u8 flip) {
  for (u64 at = address; at < address + bytes; at++) ByteAt(at) = RightByte(at) ^ flip;
}

// Whether the bytes at `address` are those that the pattern has at `source`.
bool Holds(u64 address, u64 bytes, u64 source) {
  for (u64 i = 0; i < bytes; i++) {
    if (ByteAt(address + i) != RightByte(source + i)) return false;
  }
  return true;
}

// Spans that each have a heap allocation of their own, and the grid that they share.
class Work {
 public:
  Work(const Kernel& kernel, unsigned threads) : kernel_(kernel), threads_(threads) {}

  void Add(u64 elements, u64 blocks) {
    u64 stride = 2654435761;
    while (std::gcd(stride, elements) != 1) stride++;
    memory_.emplace_back(new u8[elements * kernel_.width * (kernel_.operation == "Copy" ? 2 : 1)]);
    spans_.push_back({reinterpret_cast<u64>(memory_.back().get()), elements, stride, blocks_, blocks});
    blocks_ += blocks;
  }

  void Check() {
    if (kernel_.operation == "Read") return CheckRead();
    const bool copies = kernel_.operation == "Copy";
    for (const Span& span : spans_) {
      Fill(span.address, Bytes(span), copies ? 0 : 0xff);
      for (u64 i = 0; copies && i < Bytes(span); i++) ByteAt(span.address + Bytes(span) + i) = ~ByteAt(span.address + i);
    }
    Run();
    for (const Span& span : spans_) {
      CHECK(Holds(span.address, Bytes(span), span.address));
      CHECK(!copies || Holds(span.address + Bytes(span), Bytes(span), span.address));
    }
  }

 private:
  u64 Bytes(const Span& span) const { return span.elements * kernel_.width; }

  MismatchLog Run() {
    auto log = std::make_unique<MismatchLog>();
    Launch launch = {spans_[0], 0, 0, kPattern, reinterpret_cast<u64>(log.get())};
    if (spans_.size() > 1) launch = {{}, reinterpret_cast<u64>(spans_.data()), spans_.size(), kPattern, launch.log};
    cuda_host::RunGrid(dim3(blocks_), dim3(threads_), [&] { kernel_.entry(launch); });
    return *log;
  }

  void CheckRead() {
    // With every bit wrong, the count shows that each element was read once.
    u64 words = 0;
    for (const Span& span : spans_) {
      Fill(span.address, Bytes(span), 0xff);
      words += span.elements * (kernel_.width == 16 ? 2 : 1);
    }
    CHECK(Run().count == words);

    for (const Span& span : spans_) Fill(span.address, Bytes(span), 0);
    CHECK(Run().count == 0);

    const Span& last = spans_.back();
    for (u64 at : {last.address, last.address + Bytes(last) / 2, last.address + Bytes(last) - 1}) {
      ByteAt(at) ^= 0x20;
      const MismatchLog log = Run();
      CHECK(log.count == 1 && log.kept[0].address == at / 8 * 8 && log.kept[0].flipped == 0x20ULL << at % 8 * 8);
      ByteAt(at) ^= 0x20;
    }
  }

  const Kernel& kernel_;
  unsigned threads_, blocks_ = 0;
  std::vector<Span> spans_;
  std::vector<std::unique_ptr<u8[]>> memory_;
};

void TestAwkwardSizes(const Kernel& kernel) {
  for (unsigned threads : {1, 7, 32}) {
    const u64 tile = threads * kernel.unroll;
    for (u64 elements : {1ULL, 2ULL, tile, tile + 1, 3 * tile - 1, 3 * tile, 1009ULL}) {
      for (u64 blocks : {1ULL, 3ULL, (elements + tile - 1) / tile, elements / tile + 5}) {
        current = kernel.name + ", " + std::to_string(elements) + " elements, " + std::to_string(blocks) + "x" + std::to_string(threads);
        Work work(kernel, threads);
        work.Add(elements, blocks);
        work.Check();
      }
    }
  }
}

void TestSplitGrids(const Kernel& kernel) {
  for (u64 spans : {2, 3, 8, 13}) {
    current = kernel.name + ", " + std::to_string(spans) + " spans";
    Work work(kernel, 5);
    for (u64 i = 0; i < spans; i++) work.Add(1 + i * 97 % 211, 1 + i * 7 % 4);
    work.Check();
  }
}

// The elements that one thread should visit.
std::vector<u64> ElementsOfThread(const Kernel& kernel, const Span& span, u64 threads, u64 block, u64 thread) {
  std::vector<u64> elements;
  if (kernel.walk == "Strided") {
    for (u64 i = block * threads + thread; i < span.elements; i += span.blocks * threads) {
      elements.push_back(static_cast<unsigned __int128>(i) * span.stride % span.elements);
    }
    return elements;
  }
  for (u64 row = 0; row < kernel.unroll; row++) {
    const u64 i = (block * kernel.unroll + row) * threads + thread;
    if (i < span.elements) elements.push_back(i);
  }
  return elements;
}

// A span of more than 2^32 elements, so of 4 to 64 GiB. Only one thread of the last whole block
// runs, so only a few pages of it ever exist.
void TestBeyond4GiB(const Kernel& kernel) {
  current = kernel.name + ", beyond 4 GiB";
  const u64 threads = 1024, elements = (1ULL << 32) + (1 << 20) + 3, bytes = elements * kernel.width;
  void* memory = mmap(nullptr, 2 * bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  CHECK(memory != MAP_FAILED);
  const u64 blocks = kernel.walk == "Strided" ? 1 << 19 : elements / (threads * kernel.unroll) + 1;
  const Span span = {reinterpret_cast<u64>(memory), elements, 3999999979, 0, blocks};
  blockDim = make_uint3(threads, 1, 1);
  blockIdx = make_uint3(kernel.walk == "Strided" ? 1000 : blocks - 2, 0, 0);
  threadIdx = make_uint3(threads - 1, 0, 0);

  const u64 page_size = sysconf(_SC_PAGESIZE);
  // Any page but those of the expected elements faults.
  const std::vector<u64> visited = ElementsOfThread(kernel, span, threads, blockIdx.x, threadIdx.x);
  CHECK(visited.size() >= kernel.unroll);
  for (u64 i : visited) {
    const u64 at = span.address + i * kernel.width;
    for (u64 end : {at, at + bytes}) {
      CHECK(mprotect(reinterpret_cast<void*>(end - end % page_size), page_size, PROT_READ | PROT_WRITE) == 0);
    }
    Fill(at, kernel.width, kernel.operation == "Copy" ? 0 : 0xff);
  }
  MismatchLog log = {};
  kernel.entry({span, 0, 0, kPattern, reinterpret_cast<u64>(&log)});
  for (u64 i : visited) {
    const u64 at = span.address + i * kernel.width;
    CHECK(kernel.operation == "Read" || Holds(at + (kernel.operation == "Copy" ? bytes : 0), kernel.width, at));
  }
  CHECK(kernel.operation != "Read" || log.count == visited.size() * (kernel.width == 16 ? 2 : 1));
  munmap(memory, 2 * bytes);
}

// Whether a write of `elements` at `offset` in a buffer of four ends the process.
bool WriteIsCaught(u64 offset, u64 elements) {
  if (fork() == 0) {
    close(STDERR_FILENO);
    const Launch launch = {{reinterpret_cast<u64>(new u128[4]) + offset, elements, 0, 0, 1}, 0, 0, kPattern, 0};
    cuda_host::RunGrid(dim3(1), dim3(1), [&] { bandwidth_fill(launch); });
    _exit(0);
  }
  int status = 0;
  wait(&status);
  return status != 0;
}

void TestTheSanitizersAreOn() {
  current = "sanitizers";
  CHECK(!WriteIsCaught(0, 4));
  CHECK(WriteIsCaught(0, 5));  // An overrun.
  CHECK(WriteIsCaught(8, 1));  // A misaligned element, which a card refuses and the host does not.
}

}  // namespace
}  // namespace bandwidth

int main() {
  bandwidth::TestTheSanitizersAreOn();
  for (const bandwidth::Kernel& kernel : bandwidth::kKernels) {
    bandwidth::TestAwkwardSizes(kernel);
    bandwidth::TestSplitGrids(kernel);
    bandwidth::TestBeyond4GiB(kernel);
  }
  printf("%zu kernels passed\n", std::size(bandwidth::kKernels));
}
