// The part of the CUDA driver API that the Go package binds, declared without cuda.h so that the
// package builds on a machine with no toolkit. //cuda:signatures checks it against the real header.
#ifndef GPUCI_CUDA_DRIVER_API_H_
#define GPUCI_CUDA_DRIVER_API_H_

#include <stddef.h>

// The driver's enumerations are unsigned int to the C compiler; its handles are these pointers.
typedef unsigned int gpuci_enum;
typedef unsigned long long gpuci_address;
typedef struct CUctx_st *gpuci_context;
typedef struct CUstream_st *gpuci_stream;
typedef struct CUevent_st *gpuci_event;
typedef struct CUmod_st *gpuci_module;
typedef struct CUfunc_st *gpuci_function;
typedef struct CUuuid_st *gpuci_uuid;

// X(symbol, parameters, arguments). A symbol is spelled as the library exports it: dlsym does not
// see cuda.h's renaming, and several bare names are old functions with 32-bit sizes. Every one is
// in the oldest driver that can load the kernels.
#define GPUCI_DRIVER_API(X)                                                                        \
  X(cuInit, (unsigned flags), (flags))                                                             \
  X(cuDriverGetVersion, (int *version), (version))                                                 \
  X(cuGetErrorName, (gpuci_enum code, const char **name), (code, name))                            \
  X(cuDeviceGetCount, (int *count), (count))                                                       \
  X(cuDeviceGet, (int *device, int ordinal), (device, ordinal))                                    \
  X(cuDeviceGetName, (char *name, int size, int device), (name, size, device))                     \
  X(cuDeviceGetUuid_v2, (gpuci_uuid uuid, int device), (uuid, device))                             \
  X(cuDeviceGetPCIBusId, (char *id, int size, int device), (id, size, device))                     \
  X(cuDeviceGetAttribute, (int *value, gpuci_enum which, int device), (value, which, device))      \
  X(cuDeviceTotalMem_v2, (size_t *bytes, int device), (bytes, device))                             \
  X(cuDeviceCanAccessPeer, (int *can, int device, int peer), (can, device, peer))                  \
  X(cuDevicePrimaryCtxRetain, (gpuci_context *context, int device), (context, device))             \
  X(cuDevicePrimaryCtxRelease_v2, (int device), (device))                                          \
  X(cuCtxSetCurrent, (gpuci_context context), (context))                                           \
  X(cuCtxSynchronize, (void), ())                                                                  \
  X(cuCtxEnablePeerAccess, (gpuci_context peer, unsigned flags), (peer, flags))                    \
  X(cuCtxDisablePeerAccess, (gpuci_context peer), (peer))                                          \
  X(cuMemGetInfo_v2, (size_t *available, size_t *total), (available, total))                       \
  X(cuMemAlloc_v2, (gpuci_address *address, size_t size), (address, size))                         \
  X(cuMemFree_v2, (gpuci_address address), (address))                                              \
  X(cuMemHostAlloc, (void **memory, size_t size, unsigned flags), (memory, size, flags))           \
  X(cuMemFreeHost, (void *memory), (memory))                                                       \
  X(cuMemcpyHtoDAsync_v2, (gpuci_address to, const void *from, size_t size, gpuci_stream stream),  \
    (to, from, size, stream))                                                                      \
  X(cuMemcpyDtoHAsync_v2, (void *to, gpuci_address from, size_t size, gpuci_stream stream),        \
    (to, from, size, stream))                                                                      \
  X(cuMemcpyDtoDAsync_v2, (gpuci_address to, gpuci_address from, size_t size, gpuci_stream stream), \
    (to, from, size, stream))                                                                      \
  X(cuMemcpyPeerAsync,                                                                             \
    (gpuci_address to, gpuci_context to_context, gpuci_address from, gpuci_context from_context,   \
     size_t size, gpuci_stream stream),                                                            \
    (to, to_context, from, from_context, size, stream))                                            \
  X(cuMemsetD8Async, (gpuci_address to, unsigned char value, size_t size, gpuci_stream stream),    \
    (to, value, size, stream))                                                                     \
  X(cuStreamCreate, (gpuci_stream *stream, unsigned flags), (stream, flags))                       \
  X(cuStreamDestroy_v2, (gpuci_stream stream), (stream))                                           \
  X(cuStreamSynchronize, (gpuci_stream stream), (stream))                                          \
  X(cuStreamWaitEvent, (gpuci_stream stream, gpuci_event event, unsigned flags),                   \
    (stream, event, flags))                                                                        \
  X(cuEventCreate, (gpuci_event *event, unsigned flags), (event, flags))                           \
  X(cuEventDestroy_v2, (gpuci_event event), (event))                                               \
  X(cuEventRecord, (gpuci_event event, gpuci_stream stream), (event, stream))                      \
  X(cuEventSynchronize, (gpuci_event event), (event))                                              \
  X(cuEventElapsedTime, (float *milliseconds, gpuci_event start, gpuci_event end),                 \
    (milliseconds, start, end))                                                                    \
  X(cuModuleLoadData, (gpuci_module *module, const void *image), (module, image))                  \
  X(cuModuleUnload, (gpuci_module module), (module))                                               \
  X(cuModuleGetFunction, (gpuci_function *function, gpuci_module module, const char *name),        \
    (function, module, name))                                                                      \
  X(cuOccupancyMaxActiveBlocksPerMultiprocessor,                                                   \
    (int *blocks, gpuci_function function, int threads, size_t shared),                            \
    (blocks, function, threads, shared))                                                           \
  X(cuLaunchKernel,                                                                                \
    (gpuci_function function, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by,     \
     unsigned bz, unsigned shared, gpuci_stream stream, void **parameters, void **extra),          \
    (function, gx, gy, gz, bx, by, bz, shared, stream, parameters, extra))

// X(name, value): the constants in use, each as GPUCI_ followed by its name in cuda.h.
#define GPUCI_DRIVER_CONSTANTS(X)                       \
  X(CUDA_ERROR_OUT_OF_MEMORY, 2)                        \
  X(CUDA_ERROR_STUB_LIBRARY, 34)                        \
  X(CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED, 704)        \
  X(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, 1)       \
  X(CU_DEVICE_ATTRIBUTE_CLOCK_RATE, 13)                 \
  X(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 16)       \
  X(CU_DEVICE_ATTRIBUTE_INTEGRATED, 18)                 \
  X(CU_DEVICE_ATTRIBUTE_ECC_ENABLED, 32)                \
  X(CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE, 36)          \
  X(CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH, 37)    \
  X(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE, 38)              \
  X(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75)   \
  X(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 76)   \
  X(CU_STREAM_NON_BLOCKING, 1)                          \
  X(CU_MEMHOSTALLOC_PORTABLE, 1)

#define GPUCI_DEFINE_CONSTANT(name, value) GPUCI_##name = value,
enum { GPUCI_DRIVER_CONSTANTS(GPUCI_DEFINE_CONSTANT) };

// gpuci_cuInit and so on call the library that gpuci_load found.
#define GPUCI_DECLARE_CALL(symbol, parameters, arguments) gpuci_enum gpuci_##symbol parameters;
GPUCI_DRIVER_API(GPUCI_DECLARE_CALL)

// Opens a library and looks up every symbol. On failure it returns 0, leaves the calls as they
// were, and describes the cause in `problem`.
int gpuci_load(const char *library, char *problem, size_t size);

// Launches a one-dimensional grid of a kernel that has one parameter.
gpuci_enum gpuci_launch(gpuci_function function, unsigned blocks, unsigned threads,
                        gpuci_stream stream, void *parameter);

#endif  // GPUCI_CUDA_DRIVER_API_H_
