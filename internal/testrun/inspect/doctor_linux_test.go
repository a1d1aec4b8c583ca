package inspect

import (
	"strings"
	"testing"

	"github.com/gpuci/gpuci/internal/testing/testenv"
	"github.com/gpuci/gpuci/internal/testrun/execute"
)

func TestTheDoctorExplainsGVisorWithoutFailing(t *testing.T) {
	testenv.Inside(t, func(m *testenv.Machine) {
		for _, gVisor := range []bool{true, false} {
			var out strings.Builder
			if err := (&checkup{gVisor: gVisor}).run(t.Context(), &out, execute.Options{StateDir: m.StateDir}); err != nil {
				t.Fatalf("%v:\n%s", err, &out)
			}
			for text, want := range map[string]bool{
				"gVisor lists all of a sandbox's programs as one, so only runs alone are measured": gVisor,
				"give each sandbox cards and a ledger folder of its own":                           gVisor,
				"a shared test is measured by the process list":                                    !gVisor,
			} {
				if strings.Contains(out.String(), text) != want {
					t.Errorf("with gVisor %t, it should be %t that the doctor says %q:\n%s", gVisor, want, text, &out)
				}
			}
		}
	})
}
