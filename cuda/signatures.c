// Compiles only if every declaration in driver/api.h agrees with the toolkit's cuda.h.
#include <cuda.h>

#include "cuda/driver/api.h"

#define CHECK_TYPE(symbol, parameters, arguments)                                            \
  _Static_assert(__builtin_types_compatible_p(__typeof__(symbol), gpuci_enum parameters), \
                 #symbol " has another signature in cuda.h");
GPUCI_DRIVER_API(CHECK_TYPE)

// A name that cuda.h renames would pass the check above as its successor, while dlsym found the
// old function. cuEventElapsedTime is the one exception: its successor has the same signature, and
// needs driver 570.
#undef cuEventElapsedTime
#define SPELLING(symbol) #symbol
#define CHECK_NAME(symbol, parameters, arguments) \
  _Static_assert(sizeof(#symbol) == sizeof(SPELLING(symbol)), "cuda.h renames " #symbol);
GPUCI_DRIVER_API(CHECK_NAME)

#define CHECK_CONSTANT(name, value) _Static_assert((name) == (value), #name " has another value in cuda.h");
GPUCI_DRIVER_CONSTANTS(CHECK_CONSTANT)
