package testenv

import (
	"testing"

	"golang.org/x/sys/windows"
)

// NeedRealWindows skips a test of something that Wine does not implement.
func NeedRealWindows(tb testing.TB, missing string) {
	tb.Helper()
	if windows.NewLazySystemDLL("ntdll.dll").NewProc("wine_get_version").Find() == nil {
		Skip(tb, "needs-real-windows", "Wine has no", missing)
	}
}
