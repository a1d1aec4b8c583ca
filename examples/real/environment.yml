# Real CUDA clients, for examples/real/run. They are not in python/environment.yml because this
# build of cuda-bindings needs an older Python than networkx does.
name: gpuci-clients
channels:
  - conda-forge
dependencies:
  - python=3.11.17
  - pytest=9.1.1
  - pytest-xdist=3.8.0
  - cuda-bindings=12.9.6
  - nvidia-ml-py=13.595.45
  - numba=0.68.0
  - numpy=2.4.6
