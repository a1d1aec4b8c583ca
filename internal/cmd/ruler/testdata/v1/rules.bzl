"""Rules in format version 1, without the macro."""

GPU_RULES = {
    "card_memory_mib": 16000,
    "tests": {
        "//nn:allreduce": {"gpus": 2, "group": "shared", "memory_mib": 2112},
        "//nn:broken": {"gpus": 0, "group": "exclusive", "memory_mib": 0},
        "//nn:busy": {"gpus": 1, "group": "exclusive", "memory_mib": 0},
        "//nn:conv": {"gpus": 1, "group": "shared", "memory_mib": 544},
        "//nn:huge": {"gpus": 1, "group": "exclusive", "memory_mib": 0},
        "//nn:large": {"gpus": 1, "group": "shared", "memory_mib": 7360},
        "//nn:timing": {"gpus": 1, "group": "exclusive", "memory_mib": 0},
        "//util:parse": {"gpus": 0, "group": "cpu", "memory_mib": 0},
        "//util:random": {"gpus": 1, "group": "shared", "memory_mib": 1024},
    },
    "version": 1,
}

# End of the GPU rules.
