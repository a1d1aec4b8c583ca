# The oldest Python, pytest and pytest-xdist that the plugin supports.
name: gpuci-pytest-oldest
channels:
  - conda-forge
dependencies:
  - python=3.9.23
  - pip=25.2
  - pytest=7.0.1
  - pytest-xdist=3.5.0
  - pytest-cov=6.2.1
  - pytest-timeout=2.4.0
  - pytest-rerunfailures=13.0
