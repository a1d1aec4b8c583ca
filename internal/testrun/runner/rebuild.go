package runner

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gpuci/gpuci/internal/exit"
	"github.com/gpuci/gpuci/internal/testrun/collect"
	"github.com/gpuci/gpuci/internal/testrun/record"
	"github.com/gpuci/gpuci/internal/testrun/report"
)

// Report writes the HTML page of a run that has ended, and returns the run. paths are one
// results.json, the results of all the shards of a run, or folders of records such as bazel-testlogs;
// see report.FromRecords for maxGap.
func Report(paths []string, maxGap time.Duration, output string) (*report.Run, error) {
	run, err := rebuild(paths, maxGap)
	if err != nil {
		return nil, exit.With(exit.Usage, err)
	}
	return run, render(output, run.HTML)
}

func rebuild(paths []string, maxGap time.Duration) (*report.Run, error) {
	files, named := resultFiles(paths)
	runs := make([]*report.Run, len(files))
	var unreadable error
	for i, file := range files {
		var err error
		runs[i], err = report.Load(file)
		unreadable = cmp.Or(unreadable, err)
	}
	sharded := slices.ContainsFunc(runs, func(run *report.Run) bool { return run.Shard != nil })
	switch {
	case unreadable != nil && (sharded || named && len(paths) == 1): // A folder of records may hold another program's results.json.
		return nil, unreadable
	case len(paths) == 1 && len(runs) == 1 && (named || sharded && filepath.Dir(files[0]) == filepath.Clean(paths[0])):
		if shard := runs[0].Shard; shard != nil && shard.Count > 1 {
			runs[0].Warnings = append(runs[0].Warnings, fmt.Sprintf("this is only shard %d of %d", shard.Index, shard.Count))
		}
		return runs[0], nil
	case sharded:
		return report.Merge(runs, files)
	}
	run, err := fromRecords(paths, maxGap)
	if err == nil && unreadable == nil && len(runs) > 1 {
		run.Warnings = append(run.Warnings, "these results hold no plan of their shards, so nothing shows that they add up to the whole suite")
	}
	return run, err
}

// resultFiles returns the results.json files that the paths name, or that lie in those folders or
// directly below them. named reports whether any was given as a file.
func resultFiles(paths []string) (files []string, named bool) {
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil && !info.IsDir() && filepath.Ext(path) == ".json" && !record.IsFileName(path) {
			files, named = append(files, path), true
			continue
		}
		below, _ := fs.Glob(os.DirFS(path), "*/"+resultsFile)
		if len(below) == 0 {
			below, _ = fs.Glob(os.DirFS(path), resultsFile)
		}
		for _, file := range below {
			files = append(files, filepath.Join(path, file))
		}
	}
	return files, named
}

func fromRecords(paths []string, maxGap time.Duration) (*report.Run, error) {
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
