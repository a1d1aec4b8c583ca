package check

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/gpuci/gpuci/internal/testrun/profile"
	"github.com/gpuci/gpuci/internal/testrun/record"
)

// slackMiB is how far a process's peak may be from what it is known to hold. Budgets are rounded up
// by as much.
const slackMiB = 32

// largestContextMiB is more than a context costs on any card.
const largestContextMiB = 1024

// knownCase is a test whose peak is the cost of its contexts plus what it allocates.
type knownCase struct {
	name, steps   string
	contexts, mib int64
}

// The first case gives the cost of a context.
func knownCases(capacityMiB int64) []knownCase {
	const hold = " hold=400ms"
	worker := "[ alloc=256MiB meet=3:meet.$$" + hold + " ] "
	half := max(capacityMiB/2048*1024, 1024)
	return []knownCase{
		{"a context", "context" + hold, 1, 0},
		{"no GPU call", "hold=50ms", 0, 0},
		{"cuInit alone", "init" + hold, 0, 0},
		{"64 MiB", "alloc=64MiB" + hold, 1, 64},
		{"1 GiB, freed, then 512 MiB", "alloc=1GiB" + hold + " free alloc=512MiB", 1, 1024},
		{"half the card", fmt.Sprintf("alloc=%dMiB", half) + hold, 1, half},
		{"3 processes of 256 MiB", strings.Repeat(worker, 3) + "join", 3, 3 * 256},
	}
}

// reading is what gpuci measured of a case.
type reading struct {
	mib     int64
	cards   int
	method  record.Method
	unknown string // why there is no figure
}

func checkPeaks(ctx context.Context, s *session) {
	cases := knownCases(s.firstCard().CapacityMiB)
	first, cancel := withShare(ctx, 0.6)
	defer cancel()
	s.paragraph("Each test alone, under gpuci-profiler, with every card visible:")
	s.headline = "alone: " + s.comparePeaks(cases, s.peaksAlone(first, cases), true)
	s.paragraph("Each test beside a neighbour, under gpuci-wrapper. Some drivers give no figure here:")
	s.headline += "; beside a neighbour: " + s.comparePeaks(cases, s.peaksShared(ctx, cases), false)
}

// profileWorkloads measures lines of NAME<tab>COMMAND. The profile is empty if that failed.
func (s *session) profileWorkloads(ctx context.Context, name string, lines []string, runs int, settings ...string) *profile.Profile {
	if !s.write(name+".txt", lines) {
		return profile.New()
	}
	ok := s.succeeded(s.run(ctx, append(settings,
		"gpuci-profiler", "run", "--commands", name+".txt", "--runs", strconv.Itoa(runs), "--timeout", (s.commandLimit()/2).String(), "--output", name+".json")...))
	p, err := profile.Load(filepath.Join(s.scratch, name+".json"))
	if err != nil {
		if ok {
			s.fail("%v", err)
		}
		return profile.New()
	}
	return p
}

func (s *session) peaksAlone(ctx context.Context, cases []knownCase) map[string]reading {
	var lines []string
	for _, c := range cases {
		lines = append(lines, c.name+"\tworkload "+c.steps)
	}
	readings := map[string]reading{}
	for name, test := range s.profileWorkloads(ctx, "peaks", lines, 1).Tests {
		mib, _ := test.Peak()
		readings[name] = reading{mib, test.GPUs, test.Method, test.Unknown}
	}
	return readings
}

func (s *session) peaksShared(ctx context.Context, cases []knownCase) map[string]reading {
	wrapped := func(mib int64, records, steps string) []string {
		return []string{s.firstCard().only(), "gpuci-wrapper", "--memory", fmt.Sprintf("%dMiB", mib), "--records", records, "--", "sh", "-c", "exec workload " + steps}
	}
	readings := map[string]reading{}
	s.beside(ctx, wrapped(largestContextMiB, "neighbour", "context touch=ready wait=done"), func() {
		for i, c := range cases {
			folder := filepath.Join(s.scratch, fmt.Sprint("records-", i))
			if !s.succeeded(s.quick(ctx, wrapped(max(c.contexts, 1)*largestContextMiB+c.mib, folder, c.steps)...)) {
				continue
			}
			if r, err := readRecord(folder); s.noError(err) {
				mib, trusted := r.PeakMiB()
				measured := reading{mib: mib, cards: r.CardsTouched(), method: r.Method}
				if !trusted {
					measured.unknown = cmp.Or(r.Distrust, "no figure")
				}
				readings[c.name] = measured
			}
		}
	})
	return readings
}

// beside does the work while a command runs that creates the file "ready", and ends at "done".
func (s *session) beside(ctx context.Context, command []string, work func()) {
	var neighbour *result
	var running sync.WaitGroup
	alive, ended := context.WithCancel(ctx)
	running.Go(func() {
		defer ended()
		neighbour = s.run(ctx, command...)
	})
	for ; alive.Err() == nil; time.Sleep(10 * time.Millisecond) {
		if _, err := os.Stat(filepath.Join(s.scratch, "ready")); err == nil {
			work()
			break
		}
	}
	s.write("done", nil)
	running.Wait()
	s.succeeded(neighbour)
}

func readRecord(folder string) (*record.Record, error) {
	files, _ := os.ReadDir(folder)
	if len(files) != 1 {
		return nil, fmt.Errorf("gpuci-wrapper left %d records of one run", len(files))
	}
	path := filepath.Join(folder, files[0].Name())
	return record.Decode(path, []byte(tail(path)))
}

// comparePeaks adds a table, and returns it in a few words. A wrong figure is always a failure.
func (s *session) comparePeaks(cases []knownCase, readings map[string]reading, mustKnow bool) string {
	rows := [][]string{{"Test", "Expected, MiB", "Measured, MiB", "Error", "Cards", "Method"}}
	base, hasBase := readings[cases[0].name]
	var worst, compared int64
	for i, c := range cases {
		got, ran := readings[c.name]
		switch {
		case !ran:
			rows = append(rows, []string{c.name, "", "not run", "", "", ""})
		case got.unknown != "":
			rows = append(rows, []string{c.name, "", "unknown", "", "", got.unknown})
			if mustKnow {
				s.fail("the peak of %q is unknown: %s", c.name, got.unknown)
			}
		case i == 0 || !hasBase || base.unknown != "":
			rows = append(rows, []string{c.name, "", fmt.Sprint(got.mib), "", fmt.Sprint(got.cards), string(got.method)})
		default:
			want := c.contexts*base.mib + c.mib
			off := max(got.mib-want, want-got.mib)
			worst, compared = max(worst, off), compared+1
			rows = append(rows, []string{c.name, fmt.Sprint(want), fmt.Sprint(got.mib), fmt.Sprintf("%+d", got.mib-want), fmt.Sprint(got.cards), string(got.method)})
			if off > max(c.contexts, 1)*slackMiB {
				s.fail("%q measured %d MiB by %s, not %d", c.name, got.mib, got.method, want)
			}
			if c.contexts > 0 && got.cards != 1 {
				s.fail("%q used one card, and was seen on %d", c.name, got.cards)
			}
		}
	}
	s.table(rows)
	if compared == 0 {
		return "no figures"
	}
	return fmt.Sprintf("within %d MiB", worst)
}
