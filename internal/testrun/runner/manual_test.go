package runner_test

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/gpuci/gpuci/internal/testing/testenv"
)

var shellBlock = regexp.MustCompile("(?s)```sh\n(.*?)```")

// TestManual runs the shell blocks of each page in order, in a copy of the example project.
func TestManual(t *testing.T) {
	for _, page := range []string{"first-run.md", "ctest.md", "ci.md", "reference/results.md"} {
		t.Run(page, func(t *testing.T) {
			p := newProject(t, "2x16GiB")
			for _, name := range []string{"examples/ctest/CMakeLists.txt", "examples/pytest/cuda_driver.py"} {
				text, err := os.ReadFile(testenv.File(t, name))
				p.must(err)
				p.write(name, string(text))
			}
			p.write("CMakePresets.json", `{"version": 3, "configurePresets": [{"name": "ci", "binaryDir": "build"}],
				"testPresets": [{"name": "ci", "configurePreset": "ci", "filter": {"include": {"name": "op_add"}}}]}`)
			p.Run(p.command("cmake", "-S", "examples/ctest", "-B", "build", "-DCMAKE_MAKE_PROGRAM=true")).Want(0)
			p.must(os.Mkdir(p.path("bin"), 0o777))
			p.must(os.Symlink(testenv.Tool(t, "gpuci"), p.path("bin/gpuci")))
			p.env = append(p.env, "PATH="+p.path("bin")+string(filepath.ListSeparator)+os.Getenv("PATH"))

			text, err := os.ReadFile(testenv.File(t, "docs/"+page))
			p.must(err)
			blocks := shellBlock.FindAllSubmatch(text, -1)
			if len(blocks) == 0 {
				t.Fatal("the page has no commands")
			}
			for _, block := range blocks {
				p.Run(p.command("sh", "-ec", string(block[1]))).Want(0)
			}
		})
	}
}
