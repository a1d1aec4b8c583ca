// NVML's calls that concern no one card.
#include "sim/machine/clock.h"
#include "sim/machine/links.h"
#include "sim/machine/reporting.h"
#include "sim/machine/timing.h"
#include "sim/nvml/call.h"

using namespace sim;

nvmlReturn_t nvmlInit_v2() {
  // Reading the settings now reports a mistake in them at the start.
  Cards();
  CheckLinks();
  ProcessReporting();
  if (nvml_users == 0) SleepFor(Delays().start);
  if (nvmlReturn_t error = Inject(__func__, kAnyCard)) return error;
  nvml_users++;
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlInitWithFlags(unsigned) { return nvmlInit_v2(); }

nvmlReturn_t nvmlShutdown() {
  if (nvmlReturn_t error = Enter(__func__, kAnyCard, true)) return error;
  nvml_users--;
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlSystemGetDriverVersion(char* version, unsigned length) {
  if (nvmlReturn_t error = Enter(__func__, kAnyCard, version)) return error;
  return CopyText(ProcessReporting().driver_version, version, length);
}

nvmlReturn_t nvmlSystemGetNVMLVersion(char* version, unsigned length) {
  if (nvmlReturn_t error = Enter(__func__, kAnyCard, version)) return error;
  return CopyText(std::string("12.") + ProcessReporting().driver_version, version, length);
}

nvmlReturn_t nvmlSystemGetCudaDriverVersion_v2(int* version) {
  if (!version) return NVML_ERROR_INVALID_ARGUMENT;
  *version = ProcessReporting().cuda_version;
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlSystemGetCudaDriverVersion(int* version) { return nvmlSystemGetCudaDriverVersion_v2(version); }

const char* nvmlErrorString(nvmlReturn_t result) {
  switch (result) {
    case NVML_SUCCESS: return "Success";
    case NVML_ERROR_UNINITIALIZED: return "Uninitialized";
    case NVML_ERROR_INVALID_ARGUMENT: return "Invalid Argument";
    case NVML_ERROR_NOT_SUPPORTED: return "Not Supported";
    case NVML_ERROR_NO_PERMISSION: return "Insufficient Permissions";
    case NVML_ERROR_NOT_FOUND: return "Not Found";
    case NVML_ERROR_INSUFFICIENT_SIZE: return "Insufficient Size";
    case NVML_ERROR_DRIVER_NOT_LOADED: return "Driver Not Loaded";
    case NVML_ERROR_TIMEOUT: return "Timeout";
    case NVML_ERROR_FUNCTION_NOT_FOUND: return "Function Not Found";
    case NVML_ERROR_GPU_IS_LOST: return "GPU is lost";
    case NVML_ERROR_RESET_REQUIRED: return "GPU requires reset";
    case NVML_ERROR_LIB_RM_VERSION_MISMATCH: return "Driver/library version mismatch";
    case NVML_ERROR_ARGUMENT_VERSION_MISMATCH: return "Argument version mismatch";
    default: return "Unknown Error";
  }
}
