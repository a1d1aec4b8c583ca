# Reads a Bazel command line for tools/bazel. Source it; it runs nothing.
# shellcheck shell=bash disable=SC2034 # Its variables are its results.

# parse_arguments ARGUMENT... sets:
#   command          Bazel's command, or nothing
#   startup_options  the arguments before the command
#   remote           true if the tests are to run on a farm
#   gated            true for `test --config=gpu` of nothing but the example suite
#   needs            what the command needs of this machine: nothing, a driver, or its capacity too
parse_arguments() {
  command='' startup_options=() remote=false gated=false needs=nothing
  while [[ $# -gt 0 && -z $command ]]; do
    case $1 in
      --bazelrc | --host_jvm_args | --max_idle_secs | --output_base | --output_user_root | --server_javabase)
        startup_options+=("${@:1:2}")
        shift
        ;;
      -*) startup_options+=("$1") ;;
      *) command=$1 ;;
    esac
    shift || true
  done

  case $command in
    test | coverage) needs=capacity ;;
    run) needs=driver ;;
  esac
  local argument previous='' shared=false suite=false others=false
  for argument in "$@"; do
    [[ $argument == -- ]] && others=true && break
    case "$previous $argument" in
      *" --config=gpu" | "--config gpu") shared=true ;;
      *" //examples/suite"[:/]*) suite=true ;;
      *" "[!-]*) others=true ;;
    esac
    case "$command $previous $argument" in
      *" --config=remote" | *" --config remote") remote=true ;;
      # These use no GPU, and must work when the simulated driver does not build.
      run*[\ /]:install | run*[\ /]:gazelle) needs=nothing ;;
    esac
    previous=$argument
  done
  if $remote && [[ $needs == capacity ]]; then
    needs=nothing
  elif [[ $command == test ]] && $shared && $suite && ! $others; then
    gated=true
  fi
}
