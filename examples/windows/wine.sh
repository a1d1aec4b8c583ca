# Sets up a private Windows under Wine, with the simulated driver. Source it; it runs nothing.
# shellcheck shell=bash disable=SC2154 # The caller sets root, and common.sh sets work.

install_wine() {
  type -P wine wineserver >/dev/null && return
  [[ $EUID == 0 ]] || die "this needs Wine: sudo apt-get install --no-install-recommends wine wine64"
  note "installing Wine"
  apt-get -qq update
  DEBIAN_FRONTEND=noninteractive apt-get -qq install --no-install-recommends wine wine64 >/dev/null
}

# start_wine makes the prefix in $work, and removes that folder when the shell exits.
start_wine() {
  local gcc headers system
  install_wine
  gcc=$("$root/bazel/environment.sh" "$root/examples/windows/compiler.yml")/bin/x86_64-w64-mingw32-gcc
  headers=$("$root/bazel/environment.sh")/targets/x86_64-linux/include
  make_work_folder windows
  export WINEPREFIX=$work/prefix WINEDEBUG=-all WINEDLLOVERRIDES=mscoree,mshtml,winemenubuilder.exe= LC_ALL=C.UTF-8
  unset DISPLAY WAYLAND_DISPLAY
  mkdir "$WINEPREFIX"
  # This ends the server of this prefix alone, and with it the prefix's programs.
  trap 'wineserver --kill || true; wineserver --wait; remove_work_folder' EXIT
  wineserver --persistent
  { wineboot --init && winecfg -v win10; } >"$work/boot.log" 2>&1 </dev/null || die "Wine does not start: $(<"$work/boot.log")"

  system=$WINEPREFIX/drive_c/windows/system32
  local compile=("$gcc" -shared -O1 -Wall -Werror -isystem "$headers")
  [[ -e $system/bcryptprimitives.dll ]] || "${compile[@]}" -o "$system/bcryptprimitives.dll" "$root/examples/windows/random.c"
  "${compile[@]}" -o "$system/nvml.dll" "$root"/sim/windows/{nvml,machine}.c
  rm -f "$system/nvcuda.dll"
  "${compile[@]}" -o "$system/nvcuda.dll" "$root"/sim/windows/{cuda,machine}.c
}
