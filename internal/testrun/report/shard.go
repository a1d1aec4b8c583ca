package report

import (
	"fmt"
	"slices"

	"github.com/gpuci/gpuci/internal/gpu/inventory"
	"github.com/gpuci/gpuci/internal/phrase"
)

// Shard says which part of a suite a run took.
type Shard struct {
	Index int `json:"index"` // From 1.
	Count int `json:"count"`
	Tests int `json:"tests"` // How many the plan gave this shard, fixtures included.
	// Plan is a digest of which test goes to which shard. Shards with the same digest add up to the
	// whole suite, with no test left out.
	Plan string `json:"plan"`
}

// Merge joins the shards of one run. It refuses a set that does not add up to the whole suite. paths
// name the runs in errors.
func Merge(runs []*Run, paths []string) (*Run, error) {
	if err := checkShards(runs, paths); err != nil {
		return nil, err
	}
	first := slices.MinFunc(runs, func(a, b *Run) int { return a.Start.Compare(b.Start) })
	merged := NewRun(Machine{Cards: []inventory.Card{}}, first.Start)
	merged.Source, merged.Limits = fmt.Sprintf("%s, in %s", first.Source, phrase.Plural(len(runs), "shard")), []Limit{}
	for _, run := range slices.SortedFunc(slices.Values(runs), func(a, b *Run) int { return a.Shard.Index - b.Shard.Index }) {
		for _, card := range run.Machine.Cards {
			if !slices.Contains(merged.Machine.Cards, card) {
				merged.Machine.Cards = append(merged.Machine.Cards, card)
			}
		}
		merged.Seconds = max(merged.Seconds, Round(run.Start.Sub(first.Start).Seconds()+run.Seconds))
		merged.SerialSeconds = Round(merged.SerialSeconds + run.SerialSeconds)
		merged.LowerBoundSeconds = max(merged.LowerBoundSeconds, run.LowerBoundSeconds)
		merged.Tests = append(merged.Tests, run.Tests...)
		merged.Warnings = append(merged.Warnings, run.Warnings...)
		merged.MachineFaults = append(merged.MachineFaults, run.MachineFaults...)
		if run.Stopped != "" {
			merged.Stopped = fmt.Sprintf("shard %d: %s", run.Shard.Index, run.Stopped)
		}
	}
	return merged, nil
}

func checkShards(runs []*Run, paths []string) error {
	pathOf := map[int]string{}
	for i, run := range runs {
		shard, first := run.Shard, runs[0].Shard
		switch {
		case shard == nil:
			return fmt.Errorf("%s is not the results of a whole shard: only runs with --shard, and without --rerun-failed, can be joined", paths[i])
		case shard.Index < 1 || shard.Index > shard.Count:
			return fmt.Errorf("%s says that it is shard %d of %d", paths[i], shard.Index, shard.Count)
		case shard.Count != first.Count:
			return fmt.Errorf("%s is one of %d shards, but %s is one of %d", paths[0], first.Count, paths[i], shard.Count)
		case shard.Plan != first.Plan:
			return fmt.Errorf("%s and %s divided the suite differently, so tests may have been left out: give every shard the same tests, filters, and --profile or --rules", paths[0], paths[i])
		case pathOf[shard.Index] != "":
			return fmt.Errorf("%s and %s are both shard %d", pathOf[shard.Index], paths[i], shard.Index)
		case len(run.Tests) != shard.Tests:
			return fmt.Errorf("%s has %s, but its plan has %d", paths[i], phrase.Plural(len(run.Tests), "test"), shard.Tests)
		}
		pathOf[shard.Index] = paths[i]
	}
	for index, count := 1, runs[0].Shard.Count; index <= count; index++ {
		if pathOf[index] == "" {
			return fmt.Errorf("shard %d of %d is missing: the results of %d were found", index, count, len(runs))
		}
	}
	return nil
}
