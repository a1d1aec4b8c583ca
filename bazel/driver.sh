# Chooses the GPU driver and declares the cards' capacity, for tools/bazel. Source it after
# common.sh; it runs nothing.
# shellcheck shell=bash disable=SC2154 # The launcher sets root, bazel and startup_options.

# has_nvidia_hardware ROOT succeeds if there is any sign of an NVIDIA GPU, whether or not its
# driver works. Containers and WSL may hide the PCI bus, so the driver's own files count as well.
has_nvidia_hardware() {
  local top=$1 path vendor class
  for path in dev/nvidiactl proc/driver/nvidia usr/lib/wsl/lib/libnvidia-ml.so.1; do
    [[ -e $top/$path ]] && return 0
  done
  for path in "$top"/sys/bus/pci/devices/*; do
    [[ -r $path/vendor && -r $path/class ]] || continue
    read -r vendor <"$path/vendor"
    read -r class <"$path/class"
    # Class 03 is display and 3D controllers, which leaves out NVIDIA's bridges and network cards.
    [[ $vendor == 0x10de && $class == 0x03* ]] && return 0
  done
  return 1
}

# choose_driver ROOT sets driver to real or simulated, and reason to why it is simulated.
choose_driver() {
  case ${GPUCI_DRIVER:-auto} in
    real)
      has_nvidia_hardware "$1" || die "GPUCI_DRIVER is real, and this machine has no NVIDIA GPU" 3
      driver=real
      ;;
    simulated) driver=simulated reason="GPUCI_DRIVER is simulated" ;;
    auto)
      driver=real
      has_nvidia_hardware "$1" || driver=simulated reason="this machine has no NVIDIA GPU"
      ;;
    *) die "GPUCI_DRIVER is '$GPUCI_DRIVER'; it must be auto, real or simulated" ;;
  esac
}

# use_simulated_driver puts the simulated driver first on the library path.
use_simulated_driver() {
  prebuild //sim:driver sim/libcuda.so.1 sim/libnvidia-ml.so.1 -- \
    sim cuda examples -type f '(' -name '*.[ch]' -o -name '*.c[cu]' -o -name '*.cuh' -o -name '*.bzl' \
    -o -path 'sim/*' ')' ! -name '*.go' ! -name gpu_rules.bzl
  # A launcher that was started by `tools/bazel run` has said so already.
  if [[ ${LD_LIBRARY_PATH:-}: != "$prebuilt":* ]]; then
    note "using the simulated driver: $reason"
    export LD_LIBRARY_PATH=$prebuilt${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
  fi
}

# declare_capacity gives Bazel the pools that the tests' resource tags draw on.
declare_capacity() {
  local settings
  prebuild //tools/wrapper tools/wrapper/wrapper_/wrapper -- \
    tools/wrapper internal/testrun/inspect internal/gpu -name '*.go' ! -name '*_test.go'
  settings=$("$prebuilt/wrapper" --bazelrc) ||
    die "cannot read the cards through the $driver driver; GPUCI_DRIVER=simulated tests without them" 3
  # The launcher passes variables on by itself, for every command alike.
  add_settings "$(grep -v -e --test_env= <<<"$settings")"
}

# prebuild TARGET OUTPUT... -- FIND_ARGUMENT... sets prebuilt to a folder in the cache that holds
# the target's outputs. The folder is named after the sources that `find` lists: running Bazel every
# time, with options that differ from the user's command, would discard its analysis twice a command.
prebuild() {
  local target=$1 outputs=() key
  shift
  while [[ $1 != -- ]]; do
    outputs+=("$1")
    shift
  done
  shift
  key=$(cd "$root" && { find "$@" -print0 | LC_ALL=C sort -z | xargs -0 sha256sum environment.yml; } | digest)
  prebuilt=$cache_dir/${target##*[/:]}-$key
  once "$prebuilt" copy_outputs "$target" "$prebuilt" "${outputs[@]}"
}

# copy_outputs TARGET FOLDER OUTPUT... builds TARGET and creates FOLDER with its outputs.
copy_outputs() (
  local target=$1 folder=$2 builder=("${bazel[@]}") bin
  shift 2
  # Startup options given for another workspace, such as its output base, are not for this one.
  [[ $(workspace_root) == "$root" ]] && builder+=("${startup_options[@]}")
  cd "$root" || exit
  "${builder[@]}" build --show_result=0 "$target" >&2 || die "cannot build $target" 1
  bin=$("${builder[@]}" info --ui_event_filters=-info --noshow_progress bazel-bin)
  mkdir -p "$folder.partial"
  install -t "$folder.partial" "${@/#/$bin/}"
  mv -T "$folder.partial" "$folder"
)

# workspace_root prints the workspace that the current folder is in, if any.
workspace_root() {
  local folder
  folder=$(pwd -P)
  until [[ -z $folder || -e $folder/WORKSPACE || -e $folder/WORKSPACE.bazel || -e $folder/MODULE.bazel ]]; do
    folder=${folder%/*}
  done
  echo "$folder"
}

# add_settings LINES makes Bazel read LINES after its usual rc files and before the command line.
add_settings() {
  local file
  file=$cache_dir/bazelrc/$(digest <<<"$1")
  if [[ ! -e $file ]]; then
    mkdir -p "${file%/*}"
    echo "$1" >"$file.$$"
    mv "$file.$$" "$file"
  fi
  bazel+=("--bazelrc=$file")
}

# quote TEXT prints TEXT as one word of an rc file.
quote() {
  local text=${1//\\/\\\\}
  echo "\"${text//\"/\\\"}\""
}
