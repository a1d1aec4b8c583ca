"""The example tests, each a program of programs/ and its arguments.

The mix follows real suites: many tests need no GPU, most of the rest need little of one, and a few
are large, busy or need two cards. The sizes are chosen for 16 GiB cards.
"""

CASES = {
    # No GPU.
    "algebra_1_test": "algebra n=1 host_ms=300",
    "algebra_2_test": "algebra n=2 host_ms=300",
    "algebra_3_test": "algebra n=3 host_ms=300",
    "algebra_7_test": "algebra n=7 host_ms=300",
    "algebra_8_test": "algebra n=8 host_ms=400",
    "algebra_15_test": "algebra n=15 host_ms=400",
    "algebra_16_test": "algebra n=16 host_ms=400",
    "algebra_31_test": "algebra n=31 host_ms=500",
    "algebra_32_test": "algebra n=32 host_ms=500",
    "algebra_64_test": "algebra n=64 host_ms=600",
    "error_context_test": "errors code=201 host_ms=300",
    "error_device_test": "errors code=101 host_ms=300",
    "error_handle_test": "errors code=400 host_ms=300",
    "error_peer_test": "errors code=217 host_ms=300",
    "error_value_test": "errors code=1 host_ms=300",

    # Little memory.
    "histogram_1_test": "histogram n=1 host_ms=400",
    "histogram_255_test": "histogram n=255 host_ms=400",
    "histogram_4k_test": "histogram n=4096 host_ms=500",
    "histogram_1m_test": "histogram n=1048576 host_ms=600",
    "matmul_1_test": "matmul n=1 host_ms=400",
    "matmul_17_test": "matmul n=17 host_ms=400",
    "matmul_64_test": "matmul n=64 host_ms=500",
    "matmul_128_test": "matmul n=128 host_ms=600",
    "saxpy_1_test": "saxpy n=1 host_ms=400",
    "saxpy_tail_test": "saxpy n=1027 host_ms=400",
    "saxpy_64mib_test": "saxpy mib=64 host_ms=500",
    "saxpy_256mib_test": "saxpy mib=256 host_ms=500",
    "saxpy_1gib_test": "saxpy mib=1024 host_ms=600",

    # Hard to measure: a short peak, and memory spread over a process tree.
    "workspace_spike_test": "saxpy mib=64 scratch_mib=2048 host_ms=500",
    "workers_test": "workers workers=3 mib=256 host_ms=600",

    # Large. Few pairs of them fit on one card, and the last nearly fills it.
    "large_6gib_test": "saxpy mib=6144 host_ms=1000",
    "large_7gib_test": "saxpy mib=7168 host_ms=1000",
    "large_9gib_test": "saxpy mib=9216 host_ms=1000",
    "large_10gib_test": "saxpy mib=10240 host_ms=1000",
    "large_11gib_test": "saxpy mib=11264 host_ms=1000",
    "whole_card_test": "saxpy mib=14848 host_ms=800",

    # Busy.
    "throughput_64_test": "matmul n=64 busy_ms=1200",
    "throughput_128_test": "matmul n=128 busy_ms=1200",

    # Two cards. These skip on a machine with one.
    "peer_copy_test": "peers mib=64 host_ms=500",
    "peer_copy_2gib_test": "peers mib=2048 host_ms=600",
}

PROGRAMS = sorted({command.split(" ")[0]: None for command in CASES.values()})
