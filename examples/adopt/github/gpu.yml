# For .github/workflows/. The runner has NVIDIA cards, and gpuci and CMake on its PATH.
name: GPU tests

on:
  pull_request:
  push:
    branches: [main]

jobs:
  test:
    runs-on: [self-hosted, linux]
    env:
      GPUCI_DRIVER: real
    steps:
      - uses: actions/checkout@v4

      - name: Check the machine
        run: gpuci check

      - name: Build
        run: cmake -S . -B build && cmake --build build

      - name: Restore what earlier runs learnt
        uses: actions/cache/restore@v4
        with:
          path: .gpuci_cache
          key: gpuci-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: gpuci-

      - name: Run the suite
        run: gpuci test --ctest build

      - name: Save what this run learnt
        if: always()
        uses: actions/cache/save@v4
        with:
          path: .gpuci_cache
          key: gpuci-${{ github.run_id }}-${{ github.run_attempt }}

      - name: Keep the results
        if: always()
        uses: actions/upload-artifact@v4
        with:
          name: gpuci-results
          path: gpuci-results
