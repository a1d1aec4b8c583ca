// The mistakes that the CUDA driver refuses.
#include <thread>

#include "hardware/assumptions/cards.h"

ASSUME(cuda_initialisation, "CUDA refuses calls before cuInit, and in a child forked after it") {
  int count;
  CUdevice device;
  EXPECT_EQ(cuDeviceGetCount(&count), CUDA_ERROR_NOT_INITIALIZED);
  OK(cuDriverGetVersion(&count));
  EXPECT_EQ(cuDeviceGet(&device, card_count()), CUDA_ERROR_INVALID_DEVICE);
  Child([] { EXPECT_EQ(cuInit(0), CUDA_ERROR_NOT_INITIALIZED); }).Run();
}

ASSUME(context_per_thread, "Retaining a context does not make it current, and it is current on one thread") {
  CUcontext context;
  CUdeviceptr buffer;
  OK(cuInit(0));
  OK(cuDevicePrimaryCtxRetain(&context, 0));
  EXPECT_EQ(cuMemAlloc(&buffer, 1), CUDA_ERROR_INVALID_CONTEXT);
  OK(cuCtxSetCurrent(context));
  OK(cuMemAlloc(&buffer, 1));
  std::thread([&] { EXPECT_EQ(cuMemAlloc(&buffer, 1), CUDA_ERROR_INVALID_CONTEXT); }).join();
}

ASSUME(context_destroyed, "A context that is released for the last time is of no more use") {
  CUdeviceptr buffer;
  use_card(0);
  OK(cuDevicePrimaryCtxRelease(0));
  EXPECT_EQ(cuMemAlloc(&buffer, 1), CUDA_ERROR_CONTEXT_IS_DESTROYED);
}

ASSUME(context_stack, "A created context is current, and contexts are pushed and popped") {
  CUcontext primary = ContextOf(0), created, current;
  OK(cuCtxCreate(&created, 0, 0));
  OK(cuCtxPopCurrent(&current));
  EXPECT(current == created);
  OK(cuCtxPushCurrent(created));
  OK(cuCtxDestroy(created));
  OK(cuCtxGetCurrent(&current));
  EXPECT(current == primary);
}

ASSUME(pointers_checked, "Empty allocations, wrong frees and copies past an allocation's end are refused") {
  char bytes[16];
  use_card(0);
  CUdeviceptr buffer = Allocate(4 * MIB), empty;
  EXPECT_EQ(cuMemAlloc(&empty, 0), CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(cuMemcpyDtoH(bytes, buffer + 4 * MIB - 8, sizeof bytes), CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(cuMemsetD8(buffer, 0, 4 * MIB + 1), CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(cuMemsetD32(buffer + 1, 0, 1), CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(cuMemFree(buffer + 256), CUDA_ERROR_INVALID_VALUE);
  OK(cuMemFree(buffer));
  EXPECT_EQ(cuMemFree(buffer), CUDA_ERROR_INVALID_VALUE);
}

ASSUME(launch_limits, "A launch beyond the card's limits is refused, and does no harm") {
  use_card(0);
  long long nanoseconds = 0;
  void* parameters[] = {&nanoseconds};
  auto launch = [&](unsigned grid_x, unsigned grid_y, unsigned block_x, unsigned block_y) {
    return cuLaunchKernel(kernel_named("example_spin"), grid_x, grid_y, 1, block_x, block_y, 1, 0, nullptr, parameters, nullptr);
  };
  EXPECT_EQ(Attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK), 1024);
  EXPECT_EQ(launch(0, 1, 1, 1), CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(launch(1u << 31, 1, 1, 1), CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(launch(1, 65536, 1, 1), CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(launch(1, 1, 1025, 1), CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(launch(1, 1, 64, 32), CUDA_ERROR_INVALID_VALUE);
  OK(launch(1, 1, 1024, 1));
  OK(cuCtxSynchronize());
}

ASSUME(occupancy, "A small kernel's blocks on a multiprocessor are limited by threads and by their number") {
  use_card(0);
  int large, small, threads = Attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR);
  OK(cuOccupancyMaxActiveBlocksPerMultiprocessor(&large, kernel_named("example_spin"), 256, 0));
  OK(cuOccupancyMaxActiveBlocksPerMultiprocessor(&small, kernel_named("example_spin"), 32, 0));
  EXPECT_EQ(large, threads / 256);
  EXPECT_EQ(small, Attribute(CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR));
}

extern "C" const unsigned char example_fatbin[];

ASSUME(modules_checked, "The fatbin loads; other bytes and unknown kernels are refused") {
  CUmodule module;
  CUfunction function;
  use_card(0);
  EXPECT(cuModuleLoadData(&module, "this is not a module") != CUDA_SUCCESS);
  OK(cuModuleLoadData(&module, example_fatbin));
  EXPECT_EQ(cuModuleGetFunction(&function, module, "absent"), CUDA_ERROR_NOT_FOUND);
}

ASSUME(illegal_address, "A kernel's bad pointer is error 700 at the next wait, and later calls return it too") {
  NeedFaultsAllowed();
  CUdeviceptr buffer;
  use_card(0);
  OK(Add(nullptr, 0x1000, NewFloat(1)));
  EXPECT_EQ(cuCtxSynchronize(), CUDA_ERROR_ILLEGAL_ADDRESS);
  EXPECT_EQ(cuMemAlloc(&buffer, 1), CUDA_ERROR_ILLEGAL_ADDRESS);
}
