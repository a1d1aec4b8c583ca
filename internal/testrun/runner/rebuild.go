package runner

import (
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gpuci/gpuci/internal/exit"
	"github.com/gpuci/gpuci/internal/testrun/collect"
	"github.com/gpuci/gpuci/internal/testrun/record"
	"github.com/gpuci/gpuci/internal/testrun/report"
)

// Report writes the HTML page of a run that has ended, and returns the run. paths are either one
// results.json, or folders of records such as bazel-testlogs; see report.FromRecords for maxGap.
func Report(paths []string, maxGap time.Duration, output string) (*report.Run, error) {
	run, err := rebuild(paths, maxGap)
	if err != nil {
		return nil, exit.With(exit.Usage, err)
	}
	return run, render(output, run.HTML)
}

func rebuild(paths []string, maxGap time.Duration) (*report.Run, error) {
	if info, err := os.Stat(paths[0]); err == nil && len(paths) == 1 && !info.IsDir() &&
		filepath.Ext(paths[0]) == ".json" && !record.IsFileName(paths[0]) {
		return report.Load(paths[0])
	}
	records, err := collect.Records(paths...)
	if err != nil {
		return nil, err
	}
	source := strings.Join(paths, " ")
	if len(records) == 0 {
		return nil, exit.Usagef("%s has no gpuci records: did the tests run through gpuci-wrapper?", source)
	}
	run := report.FromRecords(records, maxGap)
	run.Source = source
	return run, nil
}
