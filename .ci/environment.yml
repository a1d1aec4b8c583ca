# The linters. .ci/run creates this environment outside the checkout.
name: gpuci-lint
channels:
  - conda-forge
dependencies:
  - actionlint=1.7.12=h8bc977c_0
  - buildifier=8.5.1=ha8f183a_0
  - golangci-lint=2.12.2=hfc2019e_0
  - mypy=2.3.0=py311hb6eeb03_0
  - ruff=0.16.9=hbcb56a7_0
  - shellcheck=0.11.0=ha770c72_1
