// go-nvml leaves every NVML function undefined in the executable and relies on lazy binding, so with
// LD_BIND_NOW=1 the program would not start at all. This file defines each of those functions as a
// forwarder that looks up the driver's own when it is called.
#include <dlfcn.h>
#include <stddef.h>
#include <stdint.h>

enum { kFunctionNotFound = 13 };  // NVML_ERROR_FUNCTION_NOT_FOUND

// go-nvml has loaded the library before any call, and gpuci never unloads it.
static void* find(const char* symbol) {
  void* library = dlopen("libnvidia-ml.so.1", RTLD_LAZY | RTLD_NOLOAD);
  return library ? dlsym(library, symbol) : NULL;
}

// The NVML functions that gpuci calls take at most eight integers or pointers and return one, so a
// single signature carries them all on x86-64 and arm64.
typedef uintptr_t word;
typedef word (*function)(word, word, word, word, word, word, word, word);

static word forward(const char* symbol, function* cached, const word* a) {
  function target = __atomic_load_n(cached, __ATOMIC_ACQUIRE);
  if (!target) {
    target = (function)find(symbol);
    __atomic_store_n(cached, target, __ATOMIC_RELEASE);
  }
  return target ? target(a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7]) : kFunctionNotFound;
}

// The forwarders are hidden, so that the driver's calls to itself do not come back here.
#define FORWARD(name)                                                                                               \
  __attribute__((visibility("hidden"))) word name(word a, word b, word c, word d, word e, word f, word g, word h) { \
    static function cached;                                                                                         \
    return forward(#name, &cached, (const word[]){a, b, c, d, e, f, g, h});                                         \
  }

#include "symbols_linux.h"

int gpuci_list_processes(const char* symbol, void* device, unsigned* count, void* entries) {
  function uncached = NULL;
  return (int)forward(symbol, &uncached, (const word[8]){(word)device, (word)count, (word)entries});
}
