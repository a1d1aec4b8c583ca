// What the two libraries say of themselves and of a card.
#include <cstring>

#include "hardware/assumptions/cards.h"

ASSUME(versions, "NVML's version ends with the driver's, and both libraries name the same CUDA version") {
  char driver[NVML_SYSTEM_DRIVER_VERSION_BUFFER_SIZE], library[NVML_SYSTEM_NVML_VERSION_BUFFER_SIZE];
  int cuda, by_nvml, by_nvml_v2;
  OK(nvmlInit());
  OK(nvmlSystemGetDriverVersion(driver, sizeof driver));
  OK(nvmlSystemGetNVMLVersion(library, sizeof library));
  OK(nvmlSystemGetCudaDriverVersion(&by_nvml));
  OK(nvmlSystemGetCudaDriverVersion_v2(&by_nvml_v2));
  OK(cuDriverGetVersion(&cuda));
  Note("driver %s, CUDA %d.%d", driver, cuda / 1000, cuda % 1000 / 10);
  EXPECT(strstr(library, driver));
  EXPECT(cuda == by_nvml && cuda == by_nvml_v2);
}

ASSUME(error_texts, "Errors have their usual names and descriptions, even before initialisation") {
  const char *name, *description;
  OK(cuGetErrorName(CUDA_ERROR_OUT_OF_MEMORY, &name));
  OK(cuGetErrorString(CUDA_ERROR_OUT_OF_MEMORY, &description));
  EXPECT(strcmp(name, "CUDA_ERROR_OUT_OF_MEMORY") == 0 && strcmp(description, "out of memory") == 0);
  EXPECT_EQ(cuGetErrorName(static_cast<CUresult>(998), &name), CUDA_ERROR_INVALID_VALUE);
  EXPECT(strcmp(nvmlErrorString(NVML_ERROR_GPU_IS_LOST), "GPU is lost") == 0);
}

ASSUME(ratings_agree, "CUDA and NVML give a card the same compute capability, bus width and memory clock") {
  nvmlDevice_t card = WholeCard();
  int major, minor;
  unsigned bits, rated, current;
  OK(nvmlDeviceGetCudaComputeCapability(card, &major, &minor));
  EXPECT_EQ(major, Attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR));
  EXPECT_EQ(minor, Attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR));
  NeedSupport(nvmlDeviceGetMemoryBusWidth(card, &bits));
  NeedSupport(nvmlDeviceGetMaxClockInfo(card, NVML_CLOCK_MEM, &rated));
  NeedSupport(nvmlDeviceGetClockInfo(card, NVML_CLOCK_MEM, &current));
  Note("sm_%d%d, %u bits at %u of %u MHz", major, minor, bits, current, rated);
  EXPECT_EQ(bits, Attribute(CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH));
  EXPECT_WITHIN(Attribute(CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE) / 1000, rated - 1, rated + 1);
  EXPECT_WITHIN(current, 1, rated);
}

ASSUME(state_readable, "A card's minor number, persistence mode and temperature can be read") {
  nvmlDevice_t card = WholeCard();
  unsigned minor, celsius;
  nvmlEnableState_t persistence;
  NeedSupport(nvmlDeviceGetMinorNumber(card, &minor));
  NeedSupport(nvmlDeviceGetPersistenceMode(card, &persistence));
  NeedSupport(nvmlDeviceGetTemperature(card, NVML_TEMPERATURE_GPU, &celsius));
  Note("/dev/nvidia%u, persistence %s, %u C", minor, persistence == NVML_FEATURE_ENABLED ? "on" : "off", celsius);
  EXPECT_WITHIN(celsius, 1, 120);
}

ASSUME(throttle_names, "The older name of the throttle reasons gives the same as the newer") {
  nvmlDevice_t card = WholeCard();
  unsigned long long older, newer;
  // The reasons can change between two calls.
  Eventually("the same reasons", [&] {
    NeedSupport(nvmlDeviceGetCurrentClocksThrottleReasons(card, &older));
    OK(nvmlDeviceGetCurrentClocksEventReasons(card, &newer));
    return older == newer;
  });
}
