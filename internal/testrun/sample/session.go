package sample

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/gpuci/gpuci/internal/size"
	"github.com/gpuci/gpuci/internal/testrun/record"
)

const (
	// alonePause sees a spike of 20 ms with a wide margin, for about 1% of a core on each card.
	alonePause = 2 * time.Millisecond
	// sharedPause is enough where the slow process list sets the pace.
	sharedPause = 20 * time.Millisecond
	// freePatience is how long memory may stay in use after its process, and still be the test's.
	freePatience = 3 * time.Second
)

// Setting is what a session needs to know of the test's lease.
type Setting struct {
	// Alone reports whether no other test has been on the cards so far. Nil means that others may be.
	Alone func() bool
	// Publish, if set, is told the test's current use of a card, by its position.
	Publish func(card int, mib int64)
}

// Session measures one run: Begin before it starts, Follow while it runs, then Finish.
type Session struct {
	meter   *Meter
	setting Setting
	gauges  []*gauge
	start   time.Time
	alone   bool
}

// Begin notes the state of the cards. Its error, like every error of a Session, is a lost GPU or a
// hung driver.
func (m *Meter) Begin(cards []Card, setting Setting) (*Session, error) {
	s := &Session{meter: m, setting: setting, start: time.Now(), alone: setting.Alone != nil}
	alone := s.stillAlone()
	for _, card := range cards {
		g := &gauge{card: card}
		s.gauges = append(s.gauges, g)
		err := g.begin()
		if err == nil && alone {
			err = g.load.begin(card, s.start)
		}
		if err != nil {
			return nil, err
		}
	}
	return s, nil
}

func (s *Session) stillAlone() bool {
	s.alone = s.alone && s.setting.Alone()
	return s.alone
}

// Follow samples until the tree's first process ends.
func (s *Session) Follow(tree Tree) error {
	timer := time.NewTimer(alonePause)
	defer timer.Stop()
	for {
		select {
		case <-tree.Done():
			return nil
		case <-timer.C:
		}
		pause := alonePause
		if !s.stillAlone() {
			pause = min(sharedPause, max(alonePause, time.Since(s.start)/2))
		}
		for i := range s.gauges {
			if err := s.sample(i, tree); err != nil {
				return err
			}
		}
		timer.Reset(pause)
	}
}

func (s *Session) sample(i int, tree Tree) error {
	g := s.gauges[i]
	if err := g.readMemory(); err != nil {
		return err
	}
	if now := time.Now(); s.alone && now.After(g.load.next) {
		if err := g.load.sample(g.card, now); err != nil {
			return err
		}
	}
	if s.meter.Listing == HostIDs {
		return nil
	}
	processes, err := s.meter.processes(g.card, g.last, s.start)
	if err != nil {
		return failure(err)
	}
	if bytes, known := g.attribute(processes, tree); known && s.setting.Publish != nil {
		s.setting.Publish(i, size.CeilMiB(bytes))
	}
	return nil
}

// SawFull reports whether one of the cards was seen with under 1% free.
func (s *Session) SawFull() bool {
	return slices.ContainsFunc(s.gauges, func(g *gauge) bool { return g.full })
}

// Finish fills in the record, whose Cards match the session's. Unless some of the test's processes
// were kept, it first waits for their memory to be freed, if it can tell.
func (s *Session) Finish(r *record.Record, kept bool) error {
	if err := s.awaitFree(kept); err != nil {
		r.Method, r.Distrust = record.Unmeasured, err.Error()
		return err
	}
	obstacle := s.deviceObstacle(kept)
	r.Method, r.Distrust = record.ByDevice, ""
	if obstacle != nil {
		r.Method = record.ByProcess
		if err := s.listObstacle(); err != nil {
			r.Method, r.Distrust = record.Unmeasured, fmt.Sprintf("%v, and %v", obstacle, err)
		}
	}
	for i, g := range s.gauges {
		card, peak := &r.Cards[i], g.treePeak
		if r.Method == record.ByDevice {
			peak = max(peak, g.rise())
		}
		card.Touched = g.listed || peak > 0
		if r.Method != record.Unmeasured {
			card.PeakMiB = new(size.CeilMiB(peak))
		}
		if s.alone {
			card.Utilization = g.load.result()
		}
	}
	return nil
}

func (s *Session) awaitFree(kept bool) error {
	deadline := time.Now().Add(freePatience)
	for _, g := range s.gauges {
		for {
			if err := g.readMemory(); err != nil {
				return err
			}
			if !s.stillAlone() || kept || !g.lingers() || time.Now().After(deadline) {
				break
			}
			time.Sleep(alonePause)
		}
	}
	return nil
}

// deviceObstacle says why the rise in device memory is not the test's.
func (s *Session) deviceObstacle(kept bool) error {
	if !s.alone {
		return errors.New("it did not have its cards to itself")
	}
	for _, g := range s.gauges {
		switch {
		case g.unreadable != nil:
			return fmt.Errorf("device memory cannot be read (%w)", g.unreadable)
		case g.fell() || g.lingers() && !kept:
			return errors.New("something else changed the card's memory meanwhile")
		case g.listed && g.rise() == 0 && g.treePeak == 0:
			return errors.New("its memory came and went between two samples")
		}
	}
	return nil
}

// listObstacle says why the process list gives no figure. Absence from it proves nothing.
func (s *Session) listObstacle() error {
	switch {
	case s.meter.Listing == HostIDs:
		return errors.New("this driver lists processes by IDs of another PID namespace")
	case slices.ContainsFunc(s.gauges, func(g *gauge) bool { return g.blind }):
		return errors.New("the driver does not report its processes' memory")
	case !slices.ContainsFunc(s.gauges, func(g *gauge) bool { return g.listed }):
		return errors.New("the driver never listed its processes")
	}
	return nil
}

// PeakResident samples the tree's host memory until its first process ends, and returns the most
// that it saw, in bytes.
func PeakResident(tree Tree) int64 {
	var peak int64
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, 500*time.Millisecond) {
		select {
		case <-tree.Done():
			return peak
		case <-time.After(pause):
			peak = max(peak, tree.Resident())
		}
	}
}
