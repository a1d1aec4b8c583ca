package inspect

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gpuci/gpuci/internal/document"
)

// bazelrcTraps names the lines that defeat sharing, in rc files and in those that they import.
func bazelrcTraps(workspace string, files []string) []string {
	var traps []string
	for i := 0; i < len(files); i++ {
		text, err := document.ReadText(files[i])
		if err != nil {
			continue
		}
		for n, line := range strings.Split(string(text), "\n") {
			line, _, _ = strings.Cut(line, "#")
			words := strings.Fields(strings.NewReplacer(`"`, "", "'", "").Replace(line))
			if len(words) == 2 && (words[0] == "import" || words[0] == "try-import") {
				if path := filepath.Clean(strings.ReplaceAll(words[1], "%workspace%", workspace)); !slices.Contains(files, path) {
					files = append(files, path)
				}
			}
			for _, word := range words {
				if harm := trapOf(word); harm != "" {
					traps = append(traps, fmt.Sprintf("%s:%d: %s", files[i], n+1, harm))
				}
			}
		}
	}
	return traps
}

func trapOf(word string) string {
	switch flag, value, _ := strings.Cut(word, "="); {
	case flag == "--local_test_jobs" && value != "0":
		return "--local_test_jobs makes Bazel ignore resource tags, so tests wait in the wrapper, on their timeout: remove it"
	case flag == "--test_strategy" && value == "exclusive", flag == "--test_output" && value == "streamed":
		return word + " makes Bazel run one test at a time"
	case flag == "--sandbox_tmpfs_path" && strings.HasPrefix(value, "/dev/shm"):
		return word + " gives each test a ledger of its own, unless GPUCI_STATE_DIR names a shared folder elsewhere"
	case flag == "--remote_download_minimal", flag == "--remote_download_outputs" && value == "minimal":
		return word + " leaves the measurement records on the build farm"
	}
	return ""
}
