# The newest pytest that the plugin supports, the plugins that it must work beside, and two suites
# written elsewhere. Create it with: bazel/environment.sh python/environment.yml
name: gpuci-pytest
channels:
  - conda-forge
dependencies:
  - python=3.12.15
  - pip=26.2.1
  - pytest=9.1.1
  - pytest-xdist=3.8.0
  - pytest-cov=7.1.0
  - pytest-timeout=2.4.0
  - pytest-rerunfailures=16.6.1
  # These packages ship their tests.
  - toolz=1.2.0
  - networkx=3.7
