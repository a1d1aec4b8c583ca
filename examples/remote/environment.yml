# Bazel's reference worker is compiled against the server of the Bazel release that it belongs to.
name: gpuci-remote-worker
channels:
  - conda-forge
dependencies:
  - bazel=4.2.2=hca5651b_11
  - openjdk=11.0.30=ha668962_0
