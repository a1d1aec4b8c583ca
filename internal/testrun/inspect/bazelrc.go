package inspect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/gpuci/gpuci/internal/gpu"
	"github.com/gpuci/gpuci/internal/phrase"
	"github.com/gpuci/gpuci/internal/testrun/bazel"
	"github.com/gpuci/gpuci/internal/testrun/execute"
	"github.com/gpuci/gpuci/internal/testrun/ledger"
)

// Bazelrc writes the .bazelrc lines that declare the job's cards to Bazel. The resources are those
// that the test macro's tags ask for; Bazel fails a test whose resource is undeclared, so they are
// declared for every configuration.
func Bazelrc(out io.Writer, options execute.Options) error {
	cards, err := execute.Open(options).Cards()
	if err != nil {
		return err
	}
	if len(cards) == 0 {
		return errors.New("the job has no card")
	}
	var text strings.Builder
	var total int64
	for _, card := range cards {
		total += card.CapacityMiB
		fmt.Fprintf(&text, "# GPU %d: %s\n", card.Index, phrase.Printable(card.Name))
	}
	// A resource of zero would count as undeclared.
	fmt.Fprintf(&text, "build --local_resources=gpu_mib=%d\n", max(1, total))
	fmt.Fprintf(&text, "build --local_resources=gpu_cards=%d\n", len(cards))
	text.WriteString("build --local_resources=gpu_slots=1000\n")
	// Bazel's own limit would be the cores, of which each test takes only what it was measured to use.
	slots := bazel.TestsAtOnce()
	fmt.Fprintf(&text, "# The most tests that run at once.\nbuild --local_resources=test_slots=%d --default_test_resources=test_slots=1\n", slots)
	fmt.Fprintf(&text, "# A test that waits for a resource holds a job slot.\ntest --jobs=%d\n", min(max(200, 2*slots), 2000))
	text.WriteString("# What the wrapper needs inside the sandbox.\n")
	for _, flag := range wrapperFlags(options) {
		fmt.Fprintf(&text, "build %s\n", bazel.Quote(flag))
	}
	text.WriteString("# Before version 8, Bazel fails a test that leaves a record if the machine has no zip program.\n")
	text.WriteString("test --nozip_undeclared_test_outputs\n")
	_, err = io.WriteString(out, text.String())
	return err
}

func wrapperFlags(options execute.Options) []string {
	flags := []string{"--test_env=GPUCI_DEVICE_IDS=" + string(cmp.Or(options.DeviceIDs, execute.ByIndex))}
	// Passing on a variable that is not set would undo a value that the project gives it.
	for _, name := range []string{gpu.MaskVariable, "LD_LIBRARY_PATH"} {
		if _, set := os.LookupEnv(name); set {
			flags = append(flags, "--test_env="+name)
		}
	}
	accounts := &ledger.Ledger{Folder: options.StateDir}
	if options.StateDir != "" {
		flags = append(flags, "--test_env="+ledger.FolderVariable+"="+accounts.Path())
	}
	_, _ = accounts.Survey(context.Background(), nil) // This creates the folder: Bazel refuses a path that does not exist.
	return append(flags, bazel.WritableFlags(accounts.Path())...)
}
