# Python for Windows. Create it with: CONDA_SUBDIR=win-64 bazel/environment.sh examples/windows/python.yml
name: gpuci-windows-python
channels:
  - conda-forge
dependencies:
  - python=3.12.14
  - pip=26.2.1
  - pytest=9.1.1
  - pytest-xdist=3.8.0
