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
  local system
  install_wine
  make_work_folder windows
  # Wine 8's WMI (wbemprox) crashes Python's platform module, which can do without it.
  export WINEPREFIX=$work/prefix WINEDEBUG=-all WINEDLLOVERRIDES=mscoree,mshtml,winemenubuilder.exe,winedbg.exe,wbemprox= LC_ALL=C.UTF-8
  unset DISPLAY WAYLAND_DISPLAY
  mkdir "$WINEPREFIX"
  # This ends the server of this prefix alone, and with it the prefix's programs.
  trap 'wineserver --kill || true; wineserver --wait; remove_work_folder' EXIT
  wineserver --persistent
  { wineboot --init && winecfg -v win10; } >"$work/boot.log" 2>&1 </dev/null || die "Wine does not start: $(<"$work/boot.log")"

  "$root/examples/windows/build_driver" "$work/driver"
  system=$WINEPREFIX/drive_c/windows/system32
  [[ ! -e $system/bcryptprimitives.dll ]] || rm "$work/driver/bcryptprimitives.dll"
  cp --remove-destination "$work"/driver/*.dll "$system"
}
