package runner_test

import (
	"testing"

	"github.com/gpuci/gpuci/internal/testing/testenv"
)

func TestReportFromTheWrappersRecords(t *testing.T) {
	p := newProject(t, "4GiB")
	for name, steps := range map[string]string{"good": "alloc=512MiB", "bad": "exit=1"} {
		cmd := p.command(testenv.Tool(t, "wrapper"), "--memory", "1GiB", "--", p.Workload, steps)
		cmd.Env = append(cmd.Env, "TEST_TARGET=//pkg:"+name, "TEST_UNDECLARED_OUTPUTS_DIR="+p.path("bazel-testlogs/pkg/"+name+"/test.outputs"))
		p.Run(cmd)
	}
	wantText(t, p.run(0, "report").Stdout, "1 passed, 1 failed")
	wantText(t, p.read("gpuci-report.html"), "//pkg:good", "reserved 1GiB", "Simulated")
	p.write("empty/.keep", "")
	wantText(t, p.run(2, "report", "empty").Stderr, "no gpuci records")
}
