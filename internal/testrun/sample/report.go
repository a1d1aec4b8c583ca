package sample

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/gpuci/gpuci/internal/testrun/record"
)

// report chooses the method that the readings allow, and writes its figures. Running says that the
// tree may still hold memory.
func (s *Session) report(r *record.Record, running bool, failure error) {
	if failure != nil {
		r.Method, r.Distrust = record.Unmeasured, failure.Error()
		return
	}
	alone, tallies := s.stillAlone(), s.tallies()
	r.Method, r.Distrust = record.ByDevice, ""
	// Where used memory never rose, neighbours do not matter: nobody took any.
	idle := s.setting.Alone != nil && !running && !slices.ContainsFunc(tallies, func(t tally) bool { return !t.still() || t.gap })
	if obstacle := deviceObstacle(tallies, alone || idle, running); obstacle != nil {
		r.Method = record.ByProcess
		if err := s.listObstacle(tallies); err != nil {
			r.Method, r.Distrust = record.Unmeasured, fmt.Sprintf("%v, and %v", obstacle, err)
		}
	}
	for i := range tallies {
		t := &tallies[i]
		t.describe(&r.Cards[i], r.Method)
		r.Coarse = r.Coarse || r.Method != record.Unmeasured && (t.gap || r.Cards[i].UnseenMiB > 0)
		// Alone or in a pool, a rise is that of one of this meter's tests, which a list must then show.
		if t.blind || t.absent && (r.Method == record.ByDevice || s.setting.Pooled) {
			s.meter.blind.Store(true)
		}
		if alone {
			r.Cards[i].Utilization = t.load.result()
			r.LeftoverMiB = max(r.LeftoverMiB, t.leftover(running))
		}
	}
}

func (t *tally) describe(card *record.Card, method record.Method) {
	switch method {
	case record.ByDevice:
		card.PeakMiB = new(max(t.ownPeak, t.rise()))
	case record.ByProcess:
		card.PeakMiB, card.UnseenMiB = new(t.ownPeak), t.unseen()
	case record.Unmeasured:
	}
	card.Touched = t.listed || card.PeakMiB != nil && *card.PeakMiB > 0
}

// leftover is the memory that a test alone on the card found there, or that outlasted it.
func (t *tally) leftover(running bool) int64 {
	switch {
	case t.base > residentNoiseMiB:
		return t.base
	case !running && t.lingers():
		return t.last
	}
	return 0
}

// deviceObstacle says why the rise in used memory is not the test's.
func deviceObstacle(tallies []tally, alone, running bool) error {
	if !alone {
		return errors.New("it did not have its cards to itself")
	}
	for _, t := range tallies {
		switch {
		case t.unreadable != nil:
			return fmt.Errorf("device memory cannot be read (%w)", t.unreadable)
		case t.fell() || t.outgrew() || t.lingers() && !running:
			return errors.New("something else changed the card's memory meanwhile")
		case t.listed && t.above(t.high) == 0 && t.ownPeak == 0 && !running:
			return errors.New("its memory came and went between two samples")
		}
	}
	return nil
}

// listObstacle says why the process list gives no figure. That the test is absent from the lists
// counts only if they have shown another test of this process, and so are known to work here, or if
// nobody has used the cards at all.
func (s *Session) listObstacle(tallies []tally) error {
	listed := slices.ContainsFunc(tallies, func(t tally) bool { return t.listed })
	switch {
	case s.meter.Listing == HostIDs:
		return errors.New("this driver lists processes by IDs of another PID namespace")
	case slices.ContainsFunc(tallies, func(t tally) bool { return t.blind }):
		return errors.New("the driver does not report its processes' memory")
	case listed, s.setting.Alone != nil && !slices.ContainsFunc(tallies, func(t tally) bool { return !t.still() }):
		return nil
	case !s.meter.proven.Load() || s.setting.Alone == nil,
		slices.ContainsFunc(tallies, func(t tally) bool { return t.unseen() > 0 || t.unreadable != nil }):
		return errors.New("the driver never listed its processes")
	}
	return nil
}

// PeakResident samples a tree's host memory until done is closed, and returns the most that it saw.
func PeakResident(resident func() int64, done <-chan struct{}) (bytes int64) {
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, 500*time.Millisecond) {
		select {
		case <-done:
			return bytes
		case <-time.After(pause):
			bytes = max(bytes, resident())
		}
	}
}
