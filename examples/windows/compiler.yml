# Compiles the simulated driver's Windows libraries.
name: gpuci-mingw
channels:
  - conda-forge
dependencies:
  - gcc_impl_win-64=13.4.0
