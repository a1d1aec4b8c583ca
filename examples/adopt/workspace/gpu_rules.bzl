"""No test is measured yet, so all are exclusive. gpuci-ruler replaces this file."""

GPU_RULES = {"card_memory_mib": 0, "tests": {}, "version": 1}
