package profile

import (
	"cmp"
	"fmt"
	"math"
	"time"

	"github.com/gpuci/gpuci/internal/testrun/record"
	"github.com/gpuci/gpuci/internal/testrun/rules"
)

// Add folds records in, in any order. A record that is already in changes nothing, and one that
// says nothing of the test's needs is left out.
func (p *Profile) Add(records ...*record.Record) { p.add(records, false) }

func (p *Profile) add(records []*record.Record, filtered bool) {
	batches := map[string][]*record.Record{}
	for _, r := range records {
		if !saysNothing(r) {
			name := rules.PlainLabel(r.Test)
			batches[name] = append(batches[name], r)
		}
	}
	for name, batch := range batches {
		p.Tests[name] = p.Tests[name].With(batch, filtered)
	}
}

// With returns the entry with some of its test's records folded in. The zero Test stands for a test
// that has no entry yet. The records of a filtered run lower no figure.
func (t Test) With(records []*record.Record, filtered bool) Test {
	var runs []Run
	var best *record.Record
	for _, r := range records {
		if saysNothing(r) {
			continue
		}
		run := runOf(r, t)
		run.Filtered = filtered || r.Filtered
		if runs = append(runs, run); describesBetter(r, best) {
			best = r
		}
	}
	if best == nil {
		return t
	}
	return t.fold(MachineOf(best), runs)
}

// saysNothing reports whether a record tells nothing of its test's needs: the run was interrupted, or
// a cpu test failed without touching a card.
func saysNothing(r *record.Record) bool {
	return r.Interrupted || r.Group == record.CPU && FailureOf(r) != "" && r.CardsTouched() == 0 && r.OutOfMemory == ""
}

// Of returns the entry for one test's records, of which there are some.
func Of(records []*record.Record) Test {
	p := New()
	p.Add(records...)
	return p.Tests[rules.PlainLabel(records[0].Test)]
}

// Merge folds another profile in, as Add would the records behind it.
func (p *Profile) Merge(other *Profile) {
	for name, test := range other.Tests {
		if mine, present := p.Tests[name]; present {
			mine.MinGPUs, mine.GPUs = max(mine.MinGPUs, test.MinGPUs), max(mine.GPUs, test.MinGPUs)
			p.Tests[name] = mine.fold(test.Machine, test.history())
		} else {
			p.Tests[name] = test
		}
	}
}

func (t Test) fold(machine Machine, runs []Run) Test {
	old := t.history()
	kept, changed := slide(old, runs)
	if !changed {
		return t
	}
	if machine.Card != "" && (t.PeakMiB == nil || !newestTrusted(runs).Before(newestTrusted(old)) && machine.Method != record.Unmeasured) {
		t.Machine = machine
	}
	t.Runs = kept
	return t.summarized()
}

// history returns the test's runs. If its peak was imported or raised by hand, no run accounts for
// it. The summary then counts as one more run, so that this peak too falls only slowly.
func (t Test) history() []Run {
	if len(t.Runs) == 0 {
		if t.PeakMiB == nil && t.Unknown == "" && t.Failure == "" && t.GPUs == 0 && t.Seconds == 0 {
			return nil
		}
		return []Run{t.asRun()}
	}
	peak, known := t.Peak()
	supported, _ := t.summarized().Peak()
	if !known || peak <= supported {
		return t.Runs
	}
	edited := t.asRun()
	last := t.Runs[len(t.Runs)-1]
	edited.Start, edited.Shard, edited.CardsMiB = last.when().Add(time.Microsecond), last.Shard, nil
	return append(t.Runs[:len(t.Runs):len(t.Runs)], edited)
}

func (t Test) asRun() Run {
	return Run{
		PeakMiB: t.PeakMiB, Unknown: t.Unknown, GPUs: t.GPUs, CardsMiB: t.CardsMiB, Failure: t.Failure,
		Seconds: t.Seconds, CPUSeconds: t.CPUSeconds, HostMemoryMiB: t.HostMemoryMiB, Utilization: t.Utilization,
	}
}

func newestTrusted(runs []Run) (newest time.Time) {
	for _, run := range runs {
		if run.PeakMiB != nil && run.when().After(newest) {
			newest = run.when()
		}
	}
	return newest
}

// describesBetter prefers a trusted record, and then a later one.
func describesBetter(r, other *record.Record) bool {
	if other == nil {
		return true
	}
	_, trusted := r.PeakMiB()
	if _, otherTrusted := other.PeakMiB(); trusted != otherTrusted {
		return trusted
	}
	return r.Start.After(other.Start)
}

// MachineOf describes the card that a run used most.
func MachineOf(r *record.Record) Machine {
	machine := Machine{Driver: r.Driver, Method: r.Method}
	most := int64(-1)
	for _, card := range r.Cards {
		if peak := *cmp.Or(card.PeakMiB, new(int64)); peak > most {
			most, machine.Card, machine.CardMemoryMiB = peak, card.Name, card.CapacityMiB
		}
	}
	return machine
}

// runOf reduces a record to what a profile keeps of it, given the test's entry so far.
func runOf(r *record.Record, known Test) Run {
	run := Run{
		Start: r.Start.UTC().Truncate(time.Microsecond), Shard: r.Shard, Shards: r.Shards, GPUs: r.CardsTouched(),
		Failure: FailureOf(r), Retried: r.Retried, Utilization: busiest(r.Cards),
		Seconds: toMillisecond(r.Seconds), CPUSeconds: toMillisecond(r.CPUSeconds), HostMemoryMiB: r.HostMemoryMiB,
	}
	peak, trusted := r.PeakMiB()
	knownPeak, _ := known.Peak()
	run.Narrowed = run.Failure != "" && Narrowed(r)
	switch {
	case len(r.Escaped) > 0:
		run.Unknown, run.Escaped = escaped, true
	case r.Skipped:
		run.Unknown = "it skipped itself"
		// The test keeps all the cards for as long as it skips. Its rule would otherwise alternate.
		run.Outgrown = SkippedNarrowed(r) || known.Unknown == outgrown
	case !trusted:
		run.Unknown = cmp.Or(r.Distrust, "its memory could not be measured")
	case len(r.Cards) < known.GPUs && peak <= knownPeak:
		run.Unknown = "it ran with fewer cards than it uses"
	default:
		run.PeakMiB, run.CardsMiB, run.ByProcess = &peak, peaksByCard(r), r.Method == record.ByProcess
		run.Coarse = r.Coarse || run.ByProcess && !known.listSeesAll(peak)
	}
	return run
}

// listSeesAll reports whether the list of processes, which now shows a peak, can be trusted to show
// all of the test's memory. It cannot while it has never come near the peak measured on the device.
func (t Test) listSeesAll(listed int64) bool {
	var onDevice int64
	for _, run := range t.history() {
		if run.ByProcess {
			listed = max(listed, peakOf(run))
		} else if run.quality() == exact {
			onDevice = max(onDevice, peakOf(run))
		}
	}
	return 10*listed >= 9*onDevice
}

// peaksByCard lists the peaks up to the last card that a measured run used, unless that is its first.
func peaksByCard(r *record.Record) []int64 {
	var peaks []int64
	used := 0
	for i, card := range r.Cards {
		if peaks = append(peaks, *card.PeakMiB); card.Touched {
			used = i + 1
		}
	}
	if used < 2 {
		return nil
	}
	return peaks[:used]
}

// Narrowed reports whether a run's rule hid some of the job's cards from it.
func Narrowed(r *record.Record) bool {
	return r.Group != record.CPU && len(r.Cards) < r.JobCards
}

// SkippedNarrowed reports whether a run skipped itself while its rule hid some of the job's cards.
func SkippedNarrowed(r *record.Record) bool {
	return r.Skipped && Narrowed(r)
}

// FailureOf says how a run failed, or returns "" if it passed or was skipped.
func FailureOf(r *record.Record) string {
	switch {
	case r.Passed || r.Skipped:
		return ""
	case r.TimedOut:
		return "timed out"
	case r.OutOfMemory != "":
		return outOfMemory
	case r.Signal != "":
		return "killed by " + r.Signal
	case r.ExitCode == 0:
		return "judged a failure by its suite"
	}
	return fmt.Sprintf("exit status %d", r.ExitCode)
}

// busiest returns the highest figures among the cards that the test touched. The driver's figure
// for another card may linger from that card's last test.
func busiest(cards []record.Card) *record.Utilization {
	var most *record.Utilization
	for _, card := range cards {
		if u := card.Utilization; u != nil && card.Touched {
			most = cmp.Or(most, new(record.Utilization))
			most.GPUMean, most.GPUPeak = max(most.GPUMean, u.GPUMean), max(most.GPUPeak, u.GPUPeak)
			most.MemoryMean, most.MemoryPeak = max(most.MemoryMean, u.MemoryMean), max(most.MemoryPeak, u.MemoryPeak)
		}
	}
	return most
}

func toMillisecond(seconds float64) float64 {
	return math.Ceil(seconds*1000) / 1000
}
