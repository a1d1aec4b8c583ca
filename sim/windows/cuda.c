// A simulated nvcuda.dll: contexts, allocations, and copies to and from the start of an allocation.

#include <cuda.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "machine.h"

static const int64_t kContextBytes = 200 * MIB;

struct CUctx_st {
  int card;
  bool retained;
};

typedef struct {
  int card;
  size_t bytes;
  char start[4096];
} Allocation;

static struct CUctx_st visible[kMostCards];
static int visible_count;
static CUcontext current;

// Returns -1 unless the entry of a device mask names a card.
static int card_named(const char* entry) {
  int card;
  bool parsed = sscanf(entry, "GPU-%8x", (unsigned*)&card) == 1 || sscanf(entry, "%d", &card) == 1;
  return parsed && card < describe_machine().cards ? card : -1;
}

CUresult cuInit(unsigned flags) {
  if (visible_count > 0) return CUDA_SUCCESS;
  const char* mask = getenv("CUDA_VISIBLE_DEVICES");
  char* entries = strdup(mask != NULL && *mask != '\0' ? mask : "0,1,2,3,4,5,6,7");
  for (char* entry = strtok(entries, ","); entry != NULL && card_named(entry) >= 0 && visible_count < kMostCards; entry = strtok(NULL, ",")) {
    visible[visible_count++].card = card_named(entry);
  }
  free(entries);
  return visible_count > 0 ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE;
}

CUresult cuGetErrorName(CUresult error, const char** name) {
  *name = error == CUDA_ERROR_OUT_OF_MEMORY ? "CUDA_ERROR_OUT_OF_MEMORY" : NULL;
  return *name != NULL ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuDeviceGetCount(int* count) {
  *count = visible_count;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  *device = ordinal;
  return ordinal >= 0 && ordinal < visible_count ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  *context = &visible[device];
  (*context)->retained = (*context)->retained || charge((*context)->card, kContextBytes);
  return (*context)->retained ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult cuCtxSetCurrent(CUcontext context) {
  current = context;
  return CUDA_SUCCESS;
}

CUresult cuMemAlloc(CUdeviceptr* address, size_t bytes) {
  if (current == NULL) return CUDA_ERROR_INVALID_CONTEXT;
  if (!charge(current->card, bytes)) return CUDA_ERROR_OUT_OF_MEMORY;
  Allocation* allocation = malloc(sizeof *allocation);
  *allocation = (Allocation){.card = current->card, .bytes = bytes};
  *address = (CUdeviceptr)allocation;
  return CUDA_SUCCESS;
}

CUresult cuMemFree(CUdeviceptr address) {
  Allocation* allocation = (Allocation*)address;
  charge(allocation->card, -(int64_t)allocation->bytes);
  free(allocation);
  return CUDA_SUCCESS;
}

static CUresult copy(void* to, const void* from, size_t bytes) {
  if (bytes > sizeof((Allocation*)NULL)->start) return CUDA_ERROR_NOT_SUPPORTED;
  memcpy(to, from, bytes);
  return CUDA_SUCCESS;
}

CUresult cuMemcpyHtoD(CUdeviceptr to, const void* from, size_t bytes) { return copy(((Allocation*)to)->start, from, bytes); }

CUresult cuMemcpyDtoH(void* to, CUdeviceptr from, size_t bytes) { return copy(to, ((Allocation*)from)->start, bytes); }
