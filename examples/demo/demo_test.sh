#!/usr/bin/env bash
# Runs the demo on three tests and a private simulated machine.
set -euo pipefail

state=$(mktemp -d /dev/shm/gpuci-demo-test.XXXXXX)
trap 'rm -rf "$state"' EXIT

output=$(env -i PATH="$PATH" HOME="$TEST_TMPDIR" TMPDIR="$TEST_TMPDIR" LD_LIBRARY_PATH="$PWD/sim" \
  GPUCI_SIM_STATE="$state/driver" GPUCI_STATE_DIR="$state/ledger" \
  examples/demo/demo.sh algebra_1_test peer_copy_test whole_card_test)
echo "$output"

for expected in 'algebra_1_test +cpu' 'peer_copy_test +shared +[0-9]+ MiB +2 ' 'whole_card_test +exclusive' \
  'one at a time +[0-9.]+ s' 'with gpuci +[0-9.]+ s' 'cards are simulated'; do
  grep -Eq "$expected" <<<"$output" || {
    echo "missing from the output: $expected"
    exit 1
  }
done
