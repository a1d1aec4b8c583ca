// Short ways to reach the cards, for the tests of assumptions.
#pragma once

#include <nvml.h>

#include <vector>

#include "cuda/example/example.h"
#include "hardware/assumptions/assume.h"

// NVML's whole cards, in its order. Initialises NVML.
std::vector<nvmlDevice_t> NvmlCards();

// NVML's handle of a CUDA device, which may be a MIG instance. Initialises both, with no context.
nvmlDevice_t NvmlCard(CUdevice device = 0);

// As NvmlCard(), but skips unless the card reports its memory.
nvmlDevice_t MeteredCard();

// As NvmlCard(), but skips on a MIG instance.
nvmlDevice_t WholeCard();

void NeedCards(int count);

// Skips if an optional call is not supported or permitted, as in a sandbox, and ends the test on
// any other error.
void NeedSupport(nvmlReturn_t result);

std::string Uuid(nvmlDevice_t card);

// Device memory in use, once it has stopped changing.
double SettledMiB(nvmlDevice_t card);
double UsedMiB(nvmlDevice_t card);

CUdeviceptr Allocate(size_t bytes);
size_t FreeBytes();
size_t LargerThanCache();
CUcontext ContextOf(int ordinal);
int Attribute(CUdevice_attribute attribute);
CUstream NewStream(unsigned flags);

// Queues a kernel that runs for that long.
void Spin(CUstream stream, long long nanoseconds);

// Queues y += x on one float.
CUresult Add(CUstream stream, CUdeviceptr y, CUdeviceptr x);

// Allocates one float on the current card, and reads it back.
CUdeviceptr NewFloat(float value);
float ReadFloat(CUdeviceptr address);
