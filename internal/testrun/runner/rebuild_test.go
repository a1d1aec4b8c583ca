package runner_test

import (
	"encoding/json"
	"os"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/gpuci/gpuci/internal/document"
	"github.com/gpuci/gpuci/internal/testing/testenv"
	"github.com/gpuci/gpuci/internal/testrun/report"
)

func TestReportFromTheWrappersRecords(t *testing.T) {
	p := newProject(t, "4GiB")
	for name, steps := range map[string]string{"good": "alloc=512MiB", "bad": "exit=1"} {
		cmd := p.command(testenv.Tool(t, "wrapper"), "--memory", "1GiB", "--", p.Workload, steps)
		cmd.Env = append(cmd.Env, "TEST_TARGET=//pkg:"+name, "TEST_UNDECLARED_OUTPUTS_DIR="+p.path("bazel-testlogs/pkg/"+name+"/test.outputs"))
		p.Run(cmd)
	}
	testenv.WantText(t, p.run(0, "report").Stdout, "1 passed, 1 failed")
	testenv.WantText(t, p.read("gpuci-report.html"), "//pkg:good", "reserved 1GiB", "Simulated")
	p.write("bazel-testlogs/pkg/results.json", `["another program's"]`)
	testenv.WantText(t, p.run(0, "report").Stdout, "1 passed, 1 failed")
	p.write("empty/.keep", "")
	testenv.WantText(t, p.run(2, "report", "empty").Stderr, "no gpuci records")
}

// The first release wrote the files in testdata/v1. Never regenerate them.
func TestResultsOfTheFirstReleaseOpenWhole(t *testing.T) {
	p := newProject(t, "none")
	file := func(name string) string { return testenv.File(t, "internal/testrun/runner/testdata/v1/"+name) }
	whole, shards := file("results.json"), []string{file("shard-1-of-2/results.json"), file("shard-2-of-2/results.json")}

	run, err := report.Load(whole)
	p.must(err)
	stored, err := os.ReadFile(whole)
	p.must(err)
	rewritten, err := document.Marshal(run)
	p.must(err)
	var want, got any
	p.must(json.Unmarshal(stored, &want))
	p.must(json.Unmarshal(rewritten, &got))
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("results.json (-stored +read):\n%s", diff)
	}

	testenv.WantText(t, p.run(0, "report", whole).Stdout, "bad: exit status 3", "2 passed, 1 failed in 0.43s", "Lower bound: 0.29s")
	testenv.WantText(t, p.read("gpuci-report.html"), "small", "reserved 768MiB")
	testenv.WantText(t, p.run(0, "report", shards[0]).Stdout, "1 passed, 1 failed")
	joined := p.run(0, "report", shards[0], shards[1])
	testenv.WantText(t, joined.Stdout, "2 passed, 1 failed")
	testenv.WantText(t, joined.Stderr, "nothing shows that they add up")
}
