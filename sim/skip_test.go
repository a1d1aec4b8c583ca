package sim

import (
	"fmt"
	"testing"

	"github.com/gpuci/gpuci/internal/testing/testenv"
)

// outcome notes how a test was ended, without ending it.
type outcome struct {
	testing.TB
	text string
}

func (o *outcome) Skip(args ...any) { o.text = "skipped: " + fmt.Sprint(args...) }
func (o *outcome) Fatalf(format string, args ...any) {
	o.text = "failed: " + fmt.Sprintf(format, args...)
}

func TestAnUnexpectedSkipFailsInCI(t *testing.T) {
	for _, c := range []struct{ ci, expected, want string }{
		{"", "", "skipped: no-terminal because"},
		{"true", "", "failed: unexpected skip in CI: no-terminal because"},
		{"true", "no-terminals", "failed"},
		{"true", "no-namespaces,no-terminal", "skipped"},
	} {
		t.Setenv("CI", c.ci)
		t.Setenv("GPUCI_EXPECTED_SKIPS", c.expected)
		got := &outcome{TB: t}
		testenv.Skip(got, testenv.NoTerminal, "because")
		contains(t, got.text, c.want)
	}
}
