# Builds, starts and stops Bazel's reference worker. Source it after bazel/common.sh.
# shellcheck shell=bash disable=SC2154 # The caller sets root and work.

source_package=(bazel-bootstrap-source 4.2.3+ds-9 5267689b1cb59438997f063b05420748131774ae51a514f12ca7f18722248b00)
main_class=com.google.devtools.build.remote.worker.RemoteWorker

# build_worker sets worker_command. The worker is compiled once, from Debian's copy of its source.
build_worker() {
  local prefix classes server
  prefix=$("$root/bazel/environment.sh" "$root/examples/remote/environment.yml")
  server=$(echo "$prefix"/share/bazel/install/*/A-server.jar)
  classes=$prefix/worker-$(digest <"${BASH_SOURCE[0]}")
  once "$classes" compile_worker "$prefix" "$server" "$classes"
  worker_command=("$prefix/bin/java" -XX:+UseSerialGC -cp "$classes:$server" "$main_class")
}

compile_worker() {
  local prefix=$1 server=$2 classes=$3 sources
  note "building Bazel's reference worker (once)"
  "$root/bazel/debian_package.sh" "${source_package[@]}" "$work/source"
  sources=$work/source/usr/src/bazel-bootstrap/src/tools/remote/src/main/java/com/google/devtools/build/remote/worker
  # The worker runs any command for anyone, and has no flag to keep it off the network.
  edit "$sources/RemoteWorker.java" 's/forPort(\(.*\))/forAddress(new java.net.InetSocketAddress("127.0.0.1", \1))/'
  edit "$sources/RemoteWorker.java" 's/^    server.start();$/& System.out.println("listening on port " + server.getPort());/'
  # Bazel 7 lists an action's output folders among its inputs, which this older worker would refuse.
  edit "$sources/ExecutionServer.java" 's/if (file.exists())/if (file.isFile())/'
  find "$sources" -name '*.java' -exec "$prefix/bin/javac" -nowarn -XDsuppressNotes -proc:none -cp "$server" -d "$classes.partial" {} +
  mv -T "$classes.partial" "$classes"
}

# edit FILE SED_SCRIPT, which must change the file.
edit() {
  sed -i.before "$2" "$1"
  ! cmp -s "$1" "$1.before" || die "$1 is not as expected: nothing matches $2"
}

# start_worker JOBS HIDDEN... sets worker_pid and worker_port. The worker sees each HIDDEN folder as
# empty and each HIDDEN file as /dev/null, so its actions have nothing but their declared inputs.
start_worker() {
  local jobs=$1 isolation=(unshare --map-root-user --mount)
  shift
  if ! "${isolation[@]}" true; then
    note "no mount namespace can be made here, so the worker can see this machine's compilers"
    isolation=()
    set --
  fi
  mkdir -p "$work/worker"/{cas,work}
  # shellcheck disable=SC2016 # The inner shell expands these.
  "${isolation[@]}" bash -ec '
    cd /
    while [[ $1 != -- ]]; do
      if [[ -d $1 ]]; then mount -t tmpfs none "$1"; elif [[ -e $1 ]]; then mount --bind /dev/null "$1"; fi
      shift
    done
    exec "${@:2}"' - "$@" -- \
    "${worker_command[@]}" --listen_port=0 --jobs="$jobs" --cas_path="$work/worker/cas" --work_path="$work/worker/work" \
    >"$work/worker/log" 2>&1 &
  worker_pid=$!

  for _ in {1..600}; do
    worker_port=$(sed -n 's/^listening on port //p' "$work/worker/log")
    [[ -n $worker_port ]] && return
    kill -0 "$worker_pid" 2>/dev/null || break
    sleep 0.1
  done
  cat "$work/worker/log" >&2
  die "the worker did not start" 3
}

# stop PID ends a background process of this shell. An empty PID is fine.
stop() {
  if [[ -n $1 ]] && kill "$1" 2>/dev/null; then
    wait "$1" || true
  fi
}
