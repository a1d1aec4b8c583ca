name: gpuci-bazel9
channels:
  - conda-forge
dependencies:
  - bazel=9.0.0=hb33958a_1
  - openjdk=25.0.2=h1602c4f_26
