package profiler

import (
	"os"
	"regexp"
	"testing"

	"github.com/gpuci/gpuci/internal/testing/testenv"
)

func TestTheGuidesCommandsWork(t *testing.T) {
	guide, err := os.ReadFile(testenv.File(t, "docs/checked-in-rules.md"))
	if err != nil {
		t.Fatal(err)
	}
	p := newProject(t)
	p.write("tests.txt", "conv\tWORK alloc=1GiB hold=300ms\nperf_gemm\tWORK alloc=100MiB hold=300ms\nparse\ttrue\n")
	for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllSubmatch(guide, -1) {
		command := p.Command("bash", "-ec", `gpuci() { "$0" "$@"; }`+"\n"+string(block[1]), testenv.Tool(t, "gpuci"))
		command.Dir = p.dir
		p.Run(command).Want(0)
	}
	testenv.WantText(t, p.read("gpu_rules.json"), `"memory_mib": 2048`, "pinned: these assert on elapsed time", "touches no GPU")
}
