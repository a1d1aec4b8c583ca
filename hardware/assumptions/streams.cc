// The order of work, and how it is timed.
#include "hardware/assumptions/cards.h"

namespace {

CUevent NewEvent(unsigned flags = CU_EVENT_DEFAULT) {
  CUevent event;
  OK(cuEventCreate(&event, flags));
  return event;
}

// Times the work on the default stream, after a first run that warms it up.
double Milliseconds(const std::function<void()>& work) {
  CUevent start = NewEvent(), end = NewEvent();
  float milliseconds;
  work();
  OK(cuEventRecord(start, nullptr));
  work();
  OK(cuEventRecord(end, nullptr));
  OK(cuEventSynchronize(end));
  OK(cuEventElapsedTime(&milliseconds, start, end));
  return milliseconds;
}

}  // namespace

ASSUME(events_checked, "Only timed events that were recorded and reached have an elapsed time") {
  use_card(0);
  CUevent start = NewEvent(), end = NewEvent(), untimed = NewEvent(CU_EVENT_DISABLE_TIMING);
  float milliseconds;
  OK(cuEventSynchronize(end));
  EXPECT_EQ(cuEventElapsedTime(&milliseconds, start, end), CUDA_ERROR_INVALID_HANDLE);
  OK(cuEventRecord(start, nullptr));
  Spin(nullptr, 100 * MILLISECOND);
  OK(cuEventRecord(end, nullptr));
  OK(cuEventRecord(untimed, nullptr));
  EXPECT_EQ(cuEventElapsedTime(&milliseconds, start, end), CUDA_ERROR_NOT_READY);
  OK(cuCtxSynchronize());
  OK(cuEventQuery(end));
  OK(cuEventElapsedTime(&milliseconds, start, end));
  EXPECT_EQ(cuEventElapsedTime(&milliseconds, start, untimed), CUDA_ERROR_INVALID_HANDLE);
}

ASSUME(events_time_kernels, "Events time the kernel between them") {
  use_card(0);
  double milliseconds = Milliseconds([] { Spin(nullptr, 20 * MILLISECOND); });
  Note("a 20 ms kernel reads %.3f ms", milliseconds);
  EXPECT_WITHIN(milliseconds, 19.5, 22);
}

ASSUME(streams_wait, "A stream waits for an event, and the default stream for blocking streams") {
  use_card(0);
  CUstream first = NewStream(CU_STREAM_NON_BLOCKING), second = NewStream(CU_STREAM_DEFAULT);
  CUdeviceptr one = NewFloat(1), middle = NewFloat(0), last = NewFloat(0);
  CUevent done = NewEvent();
  Spin(first, 20 * MILLISECOND);
  OK(Add(first, middle, one));
  OK(cuEventRecord(done, first));
  OK(cuStreamWaitEvent(second, done, 0));
  OK(Add(second, last, middle));
  EXPECT_EQ(ReadFloat(last), 1);
}

ASSUME(streams_finish, "Asynchronous work keeps its order, and is done even if its stream is destroyed") {
  use_card(0);
  unsigned* host;
  CUstream stream = NewStream(CU_STREAM_NON_BLOCKING);
  CUdeviceptr words = Allocate(3 * sizeof *host);
  OK(cuMemAllocHost(reinterpret_cast<void**>(&host), 3 * sizeof *host));
  host[0] = 7;
  Spin(stream, 20 * MILLISECOND);
  OK(cuMemsetD8Async(words, 1, 3 * sizeof *host, stream));
  OK(cuMemsetD32Async(words, 2, 2, stream));
  OK(cuMemcpyHtoDAsync(words, host, sizeof *host, stream));
  OK(cuMemcpyDtoHAsync(host, words, 3 * sizeof *host, stream));
  OK(cuStreamDestroy(stream));
  OK(cuCtxSynchronize());
  EXPECT(host[0] == 7 && host[1] == 2 && host[2] == 0x01010101);
  OK(cuMemFreeHost(host));
}

ASSUME(free_waits, "Freeing memory waits for the context's work") {
  use_card(0);
  CUstream stream = NewStream(CU_STREAM_NON_BLOCKING);
  CUdeviceptr buffer = Allocate(4 * MIB);
  Spin(stream, 100 * MILLISECOND);
  OK(cuMemFree(buffer));
  EXPECT_EQ(cuStreamQuery(stream), CUDA_SUCCESS);
}

ASSUME(pinned_rate, "A copy from pinned memory reaches 50% to 100% of the PCIe link's rating") {
  constexpr size_t kBytes = 32 * MIB;
  nvmlDevice_t card = WholeCard();
  unsigned width, generation;
  void* host;
  use_card(0);
  CUdeviceptr buffer = Allocate(kBytes);
  OK(cuMemAllocHost(&host, kBytes));
  double rate = 1e-6 * kBytes / Milliseconds([&] { OK(cuMemcpyHtoDAsync(buffer, host, kBytes, nullptr)); });
  NeedSupport(nvmlDeviceGetCurrPcieLinkWidth(card, &width));
  OK(nvmlDeviceGetCurrPcieLinkGeneration(card, &generation));
  double rating = 1.969 * width * (1 << generation) / (1 << 4);
  Note("%.1f of %.1f GB/s", rate, rating);
  EXPECT_WITHIN(rate / rating, 0.5, 1);
}

ASSUME(repeated_launch, "A repeated launch sees its new input, and mends its overwritten output") {
  use_card(0);
  CUdeviceptr input = NewFloat(2), output = NewFloat(0), three = NewFloat(3);
  size_t n = 1;
  void* parameters[] = {&output, &input, &input, &n};
  auto square = [&] {
    launch("example_matmul", n, parameters);
    return ReadFloat(output);
  };
  EXPECT_EQ(square(), 4);
  OK(cuMemcpyDtoD(input, three, sizeof(float)));
  EXPECT_EQ(square(), 9);
  OK(Add(nullptr, output, three));
  EXPECT_EQ(square(), 9);
}

ASSUME(pinned_copies, "A copy to pinned memory has not happened when its call returns") {
  use_card(0);
  float* host;
  CUstream stream = NewStream(CU_STREAM_NON_BLOCKING);
  CUdeviceptr seven = NewFloat(7);
  OK(cuMemHostAlloc(reinterpret_cast<void**>(&host), sizeof *host, CU_MEMHOSTALLOC_PORTABLE));
  *host = 0;
  Spin(stream, 100 * MILLISECOND);
  OK(cuMemcpyDtoHAsync(host, seven, sizeof *host, stream));
  EXPECT_EQ(*host, 0);
  OK(cuStreamSynchronize(stream));
  EXPECT_EQ(*host, 7);
}

ASSUME(rated_peak, "The driver's copy reaches 60% to 100% of 2 x memory clock x bus width") {
  WholeCard();
  use_card(0);
  double peak = 2e-6 * Attribute(CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE) * Attribute(CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH) / 8;
  if (peak == 0) Skip("the card does not rate its memory");
  size_t bytes = LargerThanCache();
  CUdeviceptr from = Allocate(bytes), to = Allocate(bytes);
  double rate = 2e-6 * bytes / Milliseconds([&] { OK(cuMemcpyDtoDAsync(to, from, bytes, nullptr)); });
  Note("%.0f of %.0f GB/s", rate, peak);
  EXPECT_WITHIN(rate / peak, 0.6, 1);
}

ASSUME(events_belong, "An event cannot be recorded on another card's stream") {
  NeedCards(2);
  use_card(0);
  CUevent event = NewEvent();
  use_card(1);
  EXPECT_EQ(cuEventRecord(event, NewStream(CU_STREAM_NON_BLOCKING)), CUDA_ERROR_INVALID_HANDLE);
}
