package pytest

import (
	"fmt"

	"github.com/gpuci/gpuci/internal/phrase"
	"github.com/gpuci/gpuci/internal/testrun/report"
	"github.com/gpuci/gpuci/internal/testrun/suite"
)

// remarks returns what pytest's own summary cannot say: the verdicts that took more than one attempt.
func remarks(run *report.Run) (lines []string) {
	unconfirmed := 0
	for i := range run.Tests {
		test := &run.Tests[i]
		name, earlier := phrase.Printable(test.Name), phrase.Printable(test.EarlierFailure)
		switch {
		case test.Confirmation == report.Unconfirmed:
			unconfirmed++
			lines = append(lines, fmt.Sprintf("UNCONFIRMED %s failed while sharing, and was not run again alone", name))
		case test.Verdict != suite.Passed:
		case test.Confirmation == report.PassedAlone:
			lines = append(lines, fmt.Sprintf("ALONE %s passed alone; while sharing it %s", name, earlier))
		case test.Flaky:
			lines = append(lines, fmt.Sprintf("FLAKY %s passed; an earlier attempt %s", name, earlier))
		}
	}
	if unconfirmed > 0 && run.Stopped == "" {
		lines = append(lines, "So many tests failed alone too that the build looks broken; --confirm-limit raises that limit.")
	}
	for _, fault := range run.MachineFaults {
		lines = append(lines, "Machine fault: "+phrase.Printable(fault))
	}
	return lines
}

// summary closes pytest's output. The plugin's run is compared with no serial one, since it does not
// know how long plain pytest takes to import.
func summary(run *report.Run, workers int, written string) []string {
	return []string{fmt.Sprintf("Started %s on %s.", phrase.Plural(workers, "worker"), run.Machine), written}
}
