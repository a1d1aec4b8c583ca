# Every tool that builds or tests gpuci. tools/bazel creates this environment outside the
# checkout. Packages whose files reach a binary are pinned down to their build string.
name: gpuci
channels:
  - conda-forge
dependencies:
  # Build system.
  - bazel=7.7.1=hb33958a_1
  - openjdk=25.0.2=h1602c4f_26
  # Go.
  - go=1.26.3=h1a1113d_0
  - go-nocgo=1.26.3=h8787d45_0
  # C and C++, against glibc 2.17.
  - gcc_linux-64=13.4.0=h5174b15_28
  - gxx_linux-64=13.4.0=hb11295d_28
  - gcc_impl_linux-64=13.4.0=h649a46b_20
  - gxx_impl_linux-64=13.4.0=h5415f34_20
  - binutils_impl_linux-64=2.46.1=default_hfdba357_103
  - ld_impl_linux-64=2.46.1=default_hbd61a6d_103
  - libgcc-devel_linux-64=13.4.0=hd1d28cc_120
  - libstdcxx-devel_linux-64=13.4.0=h6963c3b_120
  - libsanitizer=13.4.0=hf18ac3d_20
  - sysroot_linux-64=2.17=h0157908_18
  - kernel-headers_linux-64=3.10.0=he073ed8_18
  # CUDA: the compiler, the driver's headers and stub libraries, and the disassembler.
  - cuda-nvcc-tools=12.9.86=he02047a_2
  - cuda-nvcc-dev_linux-64=12.9.86=he91c749_2
  - cuda-nvvm-impl=12.9.86=h4bc722e_2
  - cuda-nvvm-tools=12.9.86=h4bc722e_2
  - cuda-cudart-dev_linux-64=12.9.79=h3f2d84a_0
  - cuda-driver-dev_linux-64=12.9.79=h3f2d84a_0
  - cuda-nvml-dev=12.9.79=hffce074_1
  - cuda-cuobjdump=12.9.82=hffce074_1
  - cuda-nvdisasm=12.9.88=hffce074_1
  # The test runners that gpuci drives.
  - cmake=4.4.4=hff7ac6b_0
  - pytest=9.1.1=pyhc364b38_2
  - python=3.15.1=h6e52b48_100_cp315
