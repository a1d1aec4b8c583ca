# The cross compiler for Linux on arm64, against glibc 2.17. It is fetched only when an arm64 target
# is built. Packages whose files reach a binary are pinned down to their build string.
name: gpuci-arm64
channels:
  - conda-forge
dependencies:
  - gcc_impl_linux-aarch64=14.3.0=h5aab4ac_18
  - gxx_impl_linux-aarch64=14.3.0=h584b346_18
  - binutils_impl_linux-aarch64=2.45.1=default_hc5fa074_102
  - ld_impl_linux-aarch64=2.45.1=default_h27e1c4c_102
  - libgcc-devel_linux-aarch64=14.3.0=h8c5ef91_18
  - libstdcxx-devel_linux-aarch64=14.3.0=h0da540a_18
  - kernel-headers_linux-aarch64=4.18.0=h05a177a_18
  - sysroot_linux-aarch64=2.17=h68829e0_18
