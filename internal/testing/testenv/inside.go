package testenv

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

const insideVariable = "TESTENV_MACHINE"

// Inside runs body in a new process of the test binary that is on a new machine, so that body can
// call the driver itself. The test runs again up to this call, so call it once in a test or subtest.
func Inside(t *testing.T, body func(m *Machine), settings ...Setting) {
	t.Helper()
	if dir := os.Getenv(insideVariable); dir != "" {
		m := machineAt(t, dir)
		for _, setting := range settings {
			m.settings = append(m.settings, string(setting))
		}
		body(m)
		return
	}
	m := NewMachine(t, settings...)
	self, err := os.Executable()
	m.must(err)
	cmd := m.Command(self, "-test.v", "-test.run="+exactly(t.Name()))
	cmd.Env = m.Env(insideVariable+"="+m.Dir, "GO_TEST_WRAP=0")
	for _, name := range []string{"TEST_SRCDIR", "TEST_WORKSPACE", "TEST_TMPDIR", "GPUCI_BAZEL_BIN", "CI", expectedSkips} {
		if value := os.Getenv(name); value != "" {
			cmd.Env = append(cmd.Env, name+"="+value)
		}
	}
	output := m.Run(cmd).Want(0).Stdout
	if strings.Contains(output, "--- SKIP: "+t.Name()+" ") {
		t.Skip(output) // The child has called Skip, which would have failed it if the skip were unexpected.
	}
	if !strings.Contains(output, "--- PASS: "+t.Name()+" ") {
		t.Fatalf("the test did not run on the machine:\n%s", output)
	}
}

// exactly returns the -test.run pattern of one test.
func exactly(name string) string {
	return "^" + strings.ReplaceAll(regexp.QuoteMeta(name), "/", "$/^") + "$"
}
