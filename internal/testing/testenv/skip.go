package testenv

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
)

// expectedSkips names the variable that lists, with commas, the reasons that CI accepts.
const expectedSkips = "GPUCI_EXPECTED_SKIPS"

// A Reason names what a machine lacks, in a word or two with hyphens.
type Reason string

// The reasons that several packages share. A test may name another.
const (
	NoNamespaces Reason = "no-namespaces"  // The kernel refuses user, PID or mount namespaces.
	NoSecondUser Reason = "no-second-user" // Only root can act as another user.
	NoTerminal   Reason = "no-terminal"    // There are no pseudo-terminals.
	NeedsBazel   Reason = "needs-bazel"    // The test needs files that only Bazel provides.
)

// Skip is the one way to skip a test. With CI=true it fails the test instead, unless
// GPUCI_EXPECTED_SKIPS lists the reason, so that CI cannot lose a test without anybody noticing.
// The details, such as an error, are printed after the reason.
func Skip(tb testing.TB, reason Reason, details ...any) {
	tb.Helper()
	message := strings.TrimSpace(fmt.Sprintln(append([]any{reason}, details...)...))
	if reason == NoSecondUser && !strings.Contains(strings.Split(tb.Name(), "/")[0], "User") {
		tb.Fatalf("%s needs a second user: put User in its name, so that `.ci/run users` runs it outside the sandbox", tb.Name())
		return
	}
	if os.Getenv("CI") == "true" && !slices.Contains(strings.Split(os.Getenv(expectedSkips), ","), string(reason)) {
		tb.Fatalf("unexpected skip in CI: %s\nFix the machine, or add %s to %s.", message, reason, expectedSkips)
		return
	}
	tb.Skip(message)
}
