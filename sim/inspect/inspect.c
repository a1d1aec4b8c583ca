// inspect prints what NVML says of each card and MIG instance, as a line of JSON. A call that fails
// leaves its fields out and adds to "errors". It is the simulated machine's nvidia-smi.
#include <nvml.h>
#include <stdio.h>
#include <string.h>

static char errors[1024];

static int succeeds(const char* what, nvmlReturn_t result) {
  size_t length = strlen(errors);
  if (result != NVML_SUCCESS) {
    snprintf(errors + length, sizeof errors - length, "%s\"%s\":\"%s\"", length ? "," : "", what, nvmlErrorString(result));
  }
  return result == NVML_SUCCESS;
}

static void print_processes(const char* list, nvmlDevice_t card,
                            nvmlReturn_t (*get)(nvmlDevice_t, unsigned*, nvmlProcessInfo_t*)) {
  static nvmlProcessInfo_t processes[4096];
  unsigned count = sizeof processes / sizeof *processes;
  if (!succeeds(list, get(card, &count, processes))) return;
  printf("\"%s\":[", list);
  for (unsigned i = 0; i < count; i++) {
    printf("%s{\"pid\":%u,\"bytes\":%llu}", i ? "," : "", processes[i].pid, processes[i].usedGpuMemory);
  }
  printf("],");
}

static void print_card(nvmlDevice_t card) {
  char text[NVML_DEVICE_NAME_V2_BUFFER_SIZE];
  nvmlMemory_v2_t memory = {.version = nvmlMemory_v2};
  nvmlUtilization_t rates;
  printf("{");
  if (succeeds("name", nvmlDeviceGetName(card, text, sizeof text))) printf("\"name\":\"%s\",", text);
  if (succeeds("uuid", nvmlDeviceGetUUID(card, text, sizeof text))) printf("\"uuid\":\"%s\",", text);
  if (succeeds("memory", nvmlDeviceGetMemoryInfo_v2(card, &memory))) {
    printf("\"total_mib\":%llu,\"reserved_mib\":%llu,\"used_mib\":%llu,", memory.total >> 20, memory.reserved >> 20,
           memory.used >> 20);
  }
  if (succeeds("utilisation", nvmlDeviceGetUtilizationRates(card, &rates))) printf("\"utilisation\":%u,", rates.gpu);
  print_processes("compute", card, nvmlDeviceGetComputeRunningProcesses);
  print_processes("graphics", card, nvmlDeviceGetGraphicsRunningProcesses);
  print_processes("mps", card, nvmlDeviceGetMPSComputeRunningProcesses);
  printf("\"errors\":{%s}}\n", errors);
  errors[0] = '\0';
}

int main(void) {
  unsigned count;
  if (!succeeds("init", nvmlInit()) || !succeeds("count", nvmlDeviceGetCount(&count))) {
    fprintf(stderr, "inspect: %s\n", errors);
    return 3;
  }
  for (unsigned index = 0; index < count; index++) {
    nvmlDevice_t card, instance;
    if (!succeeds("handle", nvmlDeviceGetHandleByIndex(index, &card))) {
      printf("{\"errors\":{%s}}\n", errors);
      errors[0] = '\0';
      continue;
    }
    print_card(card);
    for (unsigned i = 0; nvmlDeviceGetMigDeviceHandleByIndex(card, i, &instance) == NVML_SUCCESS; i++) print_card(instance);
  }
  return 0;
}
