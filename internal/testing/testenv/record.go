package testenv

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"
)

// An Event is a line of the driver's record.
type Event struct {
	// Event is open, alloc, free, oom, leak, close, exit, killed or release.
	Event    string `json:"event"`
	Test     string `json:"test"`
	TimeNS   int64  `json:"time_ns"`
	Context  int    `json:"context"`
	PID      int    `json:"pid"`       // In the process's own namespace.
	Card     int    `json:"card"`      // NVML's index.
	Bytes    int64  `json:"bytes"`     // Asked for or given back; for a leak, a count of objects.
	Held     int64  `json:"held"`      // By the context, after the event.
	CardUsed int64  `json:"card_used"` // By all contexts, after the event.
}

// A Holding is the life of one context: from its creation until its memory was free again.
type Holding struct {
	Test    string
	PID     int
	Card    int
	MiB     int64 // Held now.
	PeakMiB int64 // With the context's own cost.
	Start   time.Time
	End     time.Time // Zero while it lasts. A kill is dated when the driver noticed it.
	Killed  bool

	first, last int // Places in the record, which are exact where times are not.
}

// Live reports whether the memory is still in use.
func (h Holding) Live() bool { return h.End.IsZero() }

// Overlaps reports whether the two held the same card at the same moment.
func (h Holding) Overlaps(other Holding) bool {
	return h.Card == other.Card && h.first < other.last && other.first < h.last
}

// A Record is the driver's own account of who held what, on which card, and when.
type Record struct {
	Events   []Event
	Holdings []Holding // In order of their start.
}

// Record reads the driver's record as it is now.
func (m *Machine) Record() *Record {
	m.t.Helper()
	record := m.readRecord()
	if len(record.Live()) == 0 {
		return record
	}
	// The driver notices killed processes only when it is called.
	m.Run(m.quickly(m.Command(m.Workload, "init")))
	return m.readRecord()
}

func (m *Machine) readRecord() *Record {
	m.t.Helper()
	data, err := os.ReadFile(m.driverFile("record"))
	if !errors.Is(err, fs.ErrNotExist) {
		m.must(err)
	}
	record := &Record{}
	for line := range bytes.Lines(data[:bytes.LastIndexByte(data, '\n')+1]) {
		var event Event
		m.must(json.Unmarshal(line, &event))
		record.Events = append(record.Events, event)
	}
	record.Holdings = holdings(record.Events)
	return record
}

func holdings(events []Event) []Holding {
	var all []Holding
	byContext := map[int]int{}
	for place, e := range events {
		if e.Event == "open" {
			byContext[e.Context] = len(all)
			all = append(all, Holding{
				Test: e.Test, PID: e.PID, Card: e.Card, Start: time.Unix(0, e.TimeNS), first: place, last: len(events),
			})
		}
		index, opened := byContext[e.Context]
		if !opened {
			continue
		}
		h := &all[index]
		h.MiB = e.Held >> 20
		h.PeakMiB = max(h.PeakMiB, h.MiB)
		h.Killed = h.Killed || e.Event == "killed"
		if e.Event == "release" {
			h.End, h.last = time.Unix(0, e.TimeNS), place
		}
	}
	return all
}

// WaitFor returns the first record that meets the condition. what names it in the failure.
func (m *Machine) WaitFor(what string, met func(*Record) bool) *Record {
	m.t.Helper()
	deadline := time.Now().Add(Patience)
	for pause := time.Millisecond; ; pause = min(2*pause, 50*time.Millisecond) {
		record := m.Record()
		if met(record) {
			return record
		}
		if time.Now().After(deadline) {
			m.t.Fatalf("gave up waiting for %s; the record:\n%s", what, record)
		}
		time.Sleep(pause)
	}
}

func keep[T any](all []T, wanted func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(all), func(item T) bool { return !wanted(item) })
}

// OOMs returns the requests that were refused for lack of memory.
func (r *Record) OOMs() []Event {
	return keep(r.Events, func(e Event) bool { return e.Event == "oom" })
}

// Leaks returns an event for each context that was destroyed with objects still in it.
func (r *Record) Leaks() []Event {
	return keep(r.Events, func(e Event) bool { return e.Event == "leak" })
}

// Live returns the holdings whose memory is still in use.
func (r *Record) Live() []Holding { return keep(r.Holdings, Holding.Live) }

// Of returns a test's holdings.
func (r *Record) Of(test string) []Holding {
	return keep(r.Holdings, func(h Holding) bool { return h.Test == test })
}

// Cards returns the cards that a test ever held, sorted.
func (r *Record) Cards(test string) []int {
	var cards []int
	for _, h := range r.Of(test) {
		cards = append(cards, h.Card)
	}
	slices.Sort(cards)
	return slices.Compact(cards)
}

// Neighbours returns the other tests that ever held a card together with this one, sorted.
func (r *Record) Neighbours(test string) []string {
	var names []string
	own := r.Of(test)
	for _, other := range r.Holdings {
		if other.Test != test && slices.ContainsFunc(own, other.Overlaps) {
			names = append(names, other.Test)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Overlap reports whether two tests ever held a card together.
func (r *Record) Overlap(a, b string) bool { return slices.Contains(r.Neighbours(a), b) }

// MostAtOnce returns the largest number of contexts that any one card held.
func (r *Record) MostAtOnce() int {
	most, now := 0, map[int]int{}
	for _, e := range r.Events {
		switch e.Event {
		case "open":
			now[e.Card]++
			most = max(most, now[e.Card])
		case "release":
			now[e.Card]--
		}
	}
	return most
}

// String prints one line for each event, for the message of a failed test.
func (r *Record) String() string {
	var text strings.Builder
	for _, e := range r.Events {
		fmt.Fprintf(&text, "%9.3fs card %d %-7s %6d MiB, holds %6d of %6d used  %s (pid %d)\n",
			time.Duration(e.TimeNS-r.Events[0].TimeNS).Seconds(), e.Card, e.Event, e.Bytes>>20, e.Held>>20, e.CardUsed>>20, e.Test, e.PID)
	}
	return text.String()
}
