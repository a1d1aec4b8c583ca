# qemu-user for arm64, which conda-forge packages under this name.
name: gpuci-qemu
channels:
  - conda-forge
dependencies:
  - qemu-execve-aarch64=10.2.2
