#!/usr/bin/env bash
# Tests tools/bazel in a copy of the checkout, with a fake installer and a fake Bazel.
# shellcheck disable=SC2016 # The fakes expand their own variables.
set -euo pipefail

work=$TEST_TMPDIR/launcher
checkout="$work/my checkout"
mkdir -p "$checkout"/{tools/{gpuci,wrapper},internal/{testrun/inspect,gpu},sim,cuda,examples} "$work/bin"
cp -L --parents tools/bazel bazel/*.sh environment.yml "$checkout"
touch "$checkout"/{WORKSPACE,go.mod,sim/driver.cc}
cd "$checkout"
unset LD_LIBRARY_PATH MAMBA_EXE CONDA_EXE
export PATH=$work/bin:$PATH GPUCI_CACHE_DIR=$work/cache GPUCI_DRIVER=simulated FAKES=$work

cat >"$work/bin/micromamba" <<'END'
#!/bin/bash
echo install >>"$FAKES/log"
[[ $* == *" --override-channels --channel conda-forge "*" bazel="* && $* != *"#"* ]] || exit 1
while [[ $1 != --prefix ]]; do shift; done
mkdir -p "$2"/{bin,share/bazel/install/key}
[[ ! -e $FAKES/offline ]] && cp "$FAKES/bazel" "$2/bin/bazel-real"
END
# It prints its arguments and rc files, a line each.
cat >"$work/bazel" <<'END'
#!/bin/bash
case $* in
  *" info "*) echo "$FAKES/out" ;;
  *" --show_result=0 "*) echo "build ${*: -1}" >>"$FAKES/log" ;;
  *)
    echo "LD_LIBRARY_PATH=${LD_LIBRARY_PATH:-}"
    for argument in "$@"; do
      if [[ $argument == --bazelrc=* ]]; then cat "${argument#*=}"; else echo "$argument"; fi
    done
    ;;
esac
END
mkdir -p "$work"/out/{sim,tools/{gpuci/gpuci_,wrapper/wrapper_}}
printf '#!/bin/sh\necho "gpuci $1"\n' >"$work/out/tools/gpuci/gpuci_/gpuci"
touch "$work"/out/sim/lib{cuda,nvidia-ml}.so.1
printf '#!/bin/sh\n[ ! -e "$FAKES/broken" ] && echo "build --local_resources=gpu_mib=7"\n' >"$work/out/tools/wrapper/wrapper_/wrapper"
chmod +x "$work/bin/micromamba" "$work/bazel"

fail() {
  printf 'line %s: %s\n--- output:\n%s\n' "${BASH_LINENO[-2]}" "$1" "${output:-}" >&2
  exit 1
}
# run STATUS COMMAND...
run() {
  local status=0
  output=$("${@:2}" 2>&1) || status=$?
  [[ $status == "$1" ]] || fail "status $status, want $1"
}
has() { [[ $output == *"$1"* ]] || fail "missing: $1"; }
lacks() { [[ $output != *"$1"* ]] || fail "unexpected: $1"; }
logged() { [[ $(grep -cxF "$2" "$work/log") == "$1" ]] || fail "want $1 of '$2' in: $(<"$work/log")"; }

# A failed installation is reported and not remembered.
touch "$work/offline"
run 2 tools/bazel version
has "could not create the environment"
rm "$work/offline" "$work/log"

# Launchers that start together install and build once.
pids=()
for _ in 1 2 3 4; do
  tools/bazel test //... >/dev/null 2>&1 &
  pids+=($!)
done
for pid in "${pids[@]}"; do wait "$pid" || fail "a concurrent launcher failed"; done
logged 1 install
logged 1 "build //sim:driver"
logged 1 "build //tools/wrapper"

# Arguments arrive whole, and a test gets the driver and the capacity.
GPUCI_SIM_EXAMPLE=1 run 0 tools/bazel --output_base test test "--test_arg=two  words" //...
has $'\n--test_arg=two  words\n'
has "using the simulated driver"
has "LD_LIBRARY_PATH=$work/cache/driver-"
has "--test_env=LD_LIBRARY_PATH"
has "--test_env=GPUCI_SIM_EXAMPLE"
has "gpu_mib=7"
has "common --disk_cache=\"$work/cache/disk\""

run 0 tools/bazel run //tools/bench -- --config=remote
has "using the simulated driver"
lacks gpu_mib

for words in "build //..." "--output_base test query //..." "run //:install -- x" "test //... --config remote" ""; do
  # shellcheck disable=SC2086 # One argument a word.
  run 0 tools/bazel $words
  lacks simulated
  lacks gpu_mib
done

run 0 tools/bazel test //... --config=remote
lacks --test_env

# The example suite goes through the gate.
run 0 tools/bazel test //examples/suite:all --config=gpu
has "gpuci bazel"
run 0 tools/bazel test //examples/suite:all //sim:all --config=gpu
lacks "gpuci bazel"

# A change to the simulated driver reaches the tests.
echo change >sim/driver.cc
run 0 tools/bazel test //...
logged 2 "build //sim:driver"
logged 1 "build //tools/wrapper"

touch "$work/broken"
run 3 tools/bazel test //...
has "cannot read the cards"

GPUCI_DRIVER=fake run 2 tools/bazel test //...
has "auto, real or simulated"

# choose MACHINE prints the driver for a folder that stands for the machine's root.
choose() {
  bash -c 'source bazel/common.sh; source bazel/driver.sh; choose_driver "$1"; echo "driver=$driver"' - "$work/$1"
}
# pci MACHINE VENDOR CLASS
pci() {
  local device=$work/$1/sys/bus/pci/devices/$2-$3
  mkdir -p "$device"
  echo "$2" >"$device/vendor"
  echo "$3" >"$device/class"
}
pci none 0x8086 0x030000
pci none 0x10de 0x068000
pci driverless 0x10de 0x030200
mkdir -p "$work/container/proc/driver/nvidia"

unset GPUCI_DRIVER
run 0 choose none
has driver=simulated
for machine in driverless container; do
  run 0 choose $machine
  has driver=real
done
GPUCI_DRIVER=real run 3 choose none
has "no NVIDIA GPU"
