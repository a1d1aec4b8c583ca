#include "api.h"

#include <dlfcn.h>
#include <stdio.h>

#define FIELD(symbol, parameters, arguments) gpuci_enum(*symbol) parameters;
static struct table { GPUCI_DRIVER_API(FIELD) } loaded;

#define CALL(symbol, parameters, arguments) \
  gpuci_enum gpuci_##symbol parameters { return loaded.symbol arguments; }
GPUCI_DRIVER_API(CALL)

int gpuci_load(const char *library, char *problem, size_t size) {
  void *handle = dlopen(library, RTLD_NOW | RTLD_LOCAL);
  if (handle == NULL) {
    snprintf(problem, size, "%s", dlerror());
    return 0;
  }
  struct table found;
  const char *missing = NULL;
#define LOOK_UP(symbol, parameters, arguments) \
  if ((found.symbol = dlsym(handle, #symbol)) == NULL) missing = #symbol;
  GPUCI_DRIVER_API(LOOK_UP)
  if (missing != NULL) {
    snprintf(problem, size, "%s has no %s: driver 525 or later is needed", library, missing);
    dlclose(handle);
    return 0;
  }
  loaded = found;
  return 1;
}

gpuci_enum gpuci_launch(gpuci_function function, unsigned blocks, unsigned threads,
                        gpuci_stream stream, void *parameter) {
  return loaded.cuLaunchKernel(function, blocks, 1, 1, threads, 1, 1, 0, stream, &parameter, NULL);
}
