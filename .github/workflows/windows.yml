# Runs on real Windows what .ci/run runs under Wine, and the tests that Wine cannot run. The cards are
# simulated. docs/platforms.md has more.
name: Windows

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

jobs:
  build:
    runs-on: ubuntu-latest
    # The build takes two rule sets from Debian 12.
    container: debian:12
    steps:
      - run: apt-get update && apt-get install --yes --no-install-recommends bzip2 ca-certificates curl git
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - name: Cross-build gpuci and the simulated driver
        run: |
          tools/bazel build //:dist_windows //:wheel_windows
          examples/windows/build_driver files
          cp bazel-bin/gpuci-windows.zip bazel-bin/gpuci-*-win_amd64.whl files
      - uses: actions/upload-artifact@v4
        with:
          name: files
          path: files

  unit:
    runs-on: windows-latest
    env:
      CGO_ENABLED: 0
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-go@v5
        with:
          go-version-file: go.mod
      - run: go test ./internal/process ./internal/testrun/ledger
      - run: go test -run Windows ./internal/document ./internal/testrun/suite

  example:
    needs: build
    runs-on: windows-latest
    env:
      PYTHONUTF8: 1
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - uses: actions/download-artifact@v4
        with:
          name: files
          path: files
      - name: Install gpuci and the simulated driver
        run: |
          Expand-Archive files/gpuci-windows.zip C:/gpuci
          Add-Content $env:GITHUB_PATH C:\gpuci\bin
          Copy-Item files/nvml.dll, files/nvcuda.dll $env:SystemRoot/System32
          python -m pip install pytest pytest-xdist (Get-Item files/*.whl).FullName
      - run: python -m pytest examples/windows --verbose
