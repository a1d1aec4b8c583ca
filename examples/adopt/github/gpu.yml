# For .github/workflows/. The runner has NVIDIA cards, Bazel, the gpuci tools and gh on its PATH.
name: GPU tests

on:
  pull_request:
  schedule:
    - cron: "17 3 * * 1"

jobs:
  test:
    runs-on: [self-hosted, linux]
    permissions:
      contents: write
      pull-requests: write
    steps:
      - uses: actions/checkout@v4

      - name: Check the cards
        # Status 3 is no verdict, as when another job is using the cards.
        run: gpuci-bench --output "$RUNNER_TEMP/bench.html" || [ $? = 3 ]

      - name: Run the suite
        # The weekly run uses no cached result, so that it measures every test.
        run: |
          gpuci-wrapper --bazelrc >gpu.bazelrc
          bazel test //... --config=gpu --cache_test_results=${{ github.event_name == 'schedule' && 'no' || 'auto' }}

      - name: Refresh the profile
        if: github.event_name == 'schedule'
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          gpuci-profiler merge bazel-testlogs --tests <(bazel query 'tests(//...)')
          gpuci-ruler --format bazel --output gpu_rules.bzl
          git diff --quiet gpu_rules.bzl && exit
          git switch --create "gpu-rules-$GITHUB_RUN_ID"
          git -c user.name=ci -c user.email=ci@example.invalid commit -m "Refresh the GPU rules" gpu_profile.json gpu_rules.bzl
          git push origin HEAD
          gh pr create --fill --head "gpu-rules-$GITHUB_RUN_ID"
