package inspect

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/gpuci/gpuci/internal/phrase"
	"github.com/gpuci/gpuci/internal/testrun/execute"
)

// Bazelrc writes the .bazelrc lines that declare the job's cards to Bazel. The resources are those
// that the test macro's tags ask for; Bazel fails a test whose resource is undeclared, so they are
// declared for every configuration.
func Bazelrc(out io.Writer, host *execute.Host) error {
	cards, err := host.Cards()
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
	text.WriteString("# A test that waits for a resource holds a job slot.\ntest --jobs=200\n")
	text.WriteString("# Before version 8, Bazel fails a test that leaves a record if the machine has no zip program.\n")
	text.WriteString("test --nozip_undeclared_test_outputs\n")
	_, err = io.WriteString(out, text.String())
	return err
}
