package pytest

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gpuci/gpuci/internal/gpu"
	"github.com/gpuci/gpuci/internal/size"
	"github.com/gpuci/gpuci/internal/testrun/execute"
	"github.com/gpuci/gpuci/internal/testrun/record"
)

const (
	// stopGrace is how long a worker of a stopped run has to end its test and its fixtures, and
	// exitGrace how long a process may take to exit once pytest has finished in it.
	stopGrace, exitGrace = 5 * time.Second, 10 * time.Second
	// leakGrace spares the helpers of a worker that end by themselves just after it.
	leakGrace = 250 * time.Millisecond
	// The driver may free a process's memory some seconds after its end.
	freePatience, freePoll = 5 * time.Second, 10 * time.Millisecond
	// A worker's host memory is rounded up to hostStepMiB, so that the lease does not follow each small change.
	hostStepMiB = 256
	// mostFailedStarts is how many workers in a row may die while collecting.
	mostFailedStarts = 3
	// controllerNumber stands for pytest's own process, which imports conftest.py files but runs no test.
	controllerNumber = -1
)

// crew is the job's workers and the one lease that covers them all. place.go chooses a worker for
// each batch, and lease.go keeps the lease in step.
type crew struct {
	link        *link
	host        *execute.Host
	cards       []*gpu.Device
	foreign     memory   // What strangers held when the job began.
	room        memory   // What the job may use of each card.
	environment []string // pytest's, as it started.
	// ctx ends when the run stops, and abandoned closes when pytest's controller has gone.
	ctx       context.Context
	abandoned <-chan struct{}
	ending    sync.WaitGroup // The goroutines that see workers off.

	mu             sync.Mutex
	changed        chan struct{} // Closed and replaced at each change to what follows.
	workers        []*worker     // Those that may hold memory, the controller first.
	spawned        int
	limit          int           // Of workers, besides the controller.
	startup        *demand       // What a worker needs to collect.
	startupHostMiB int64         // The host memory of the latest worker to collect; until then, a guess.
	startupTime    time.Duration // How long the latest worker took to collect.
	useful         int           // How many workers the rest of the run can keep busy.
	waiting        []*demand
	lease          leaseState
	disbanded      bool
	fault          error // What stops the crew from taking more work.

	failedStarts int
	lateErrors   map[int][]*event // Errors in teardowns that came after a test's verdict, by its position.
	collection   *record.Record   // The largest that a worker has made.
	contextMiB   int64            // The least that a worker has held after using a card; 0 until one has.
}

// notify wakes all who wait for a change. The caller holds the lock.
func (c *crew) notify() {
	close(c.changed)
	c.changed = make(chan struct{})
}

// await calls done, with the lock held, until it returns true.
func (c *crew) await(ctx context.Context, done func() bool) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	for {
		switch {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case c.fault != nil:
			return c.fault
		case done():
			return nil
		}
		changed := c.changed
		c.mu.Unlock()
		select {
		case <-changed:
		case <-ctx.Done():
		}
		c.mu.Lock()
	}
}

func (c *crew) update(change func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change()
	c.notify()
}

func (c *crew) fail(err error) {
	c.update(func() {
		if c.fault == nil {
			c.fault = err
		}
	})
}

// staff returns the workers, without the controller.
func (c *crew) staff() []*worker { return c.workers[1:] }

func (c *crew) count(s state) (n int) {
	for _, w := range c.staff() {
		if w.state == s {
			n++
		}
	}
	return n
}

func (c *crew) devices(order []int) []*gpu.Device {
	devices := make([]*gpu.Device, len(order))
	for position, card := range order {
		devices[position] = c.cards[card]
	}
	return devices
}

// newcomer returns the next worker as it would start, without adding it. The caller holds the lock.
func (c *crew) newcomer(order []int) *worker {
	w := newWorker(c.spawned, order, len(c.cards))
	w.host = c.onIntegrated(c.startupHostMiB)
	return w
}

// onIntegrated returns what some host memory takes of each card.
func (c *crew) onIntegrated(hostMiB int64) memory {
	taken := make(memory, len(c.cards))
	for card, device := range c.cards {
		if device.Integrated {
			taken[card] = max((hostMiB+hostStepMiB-1)/hostStepMiB, 1) * hostStepMiB
		}
	}
	return taken
}

// noteHostMemory reserves the most host memory that a worker has been seen to have.
func (c *crew) noteHostMemory(w *worker, mib int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if host := w.host.atLeast(c.onIntegrated(mib)); !slices.Equal(host, w.host) {
		w.host = host
		c.notify()
	}
}

// hire adds a worker, which starts once the lease covers its claim. The caller holds the lock.
func (c *crew) hire(order []int, claim *demand) *worker {
	w := c.newcomer(order)
	w.lone = len(c.staff()) == 0
	for _, other := range c.staff() {
		other.lone = false
	}
	c.spawned++
	c.workers = append(c.workers, w)
	c.promise(w, claim)
	c.ending.Go(func() { c.employ(w) })
	return w
}

// employ follows a worker from its start until its memory is free.
func (c *crew) employ(w *worker) {
	defer c.update(func() {
		c.workers = slices.DeleteFunc(c.workers, func(other *worker) bool { return other == w })
		c.dismiss(w)
	})
	var env map[string]string
	started := false
	err := c.await(c.ctx, func() bool {
		if started = w.state == starting && c.lease.covers(c); started {
			env = c.variablesFor(w.order)
		}
		return started || w.state == retiring
	})
	if err != nil || !started {
		return
	}
	c.link.send(command{Op: "spawn", Worker: w.number, Env: env})
	select {
	case <-w.dismissed:
		c.link.send(command{Op: "retire", Worker: w.number})
	case <-w.exited:
	}
	c.awaitExit(w)
	c.mu.Lock()
	gauge := w.gauge
	c.mu.Unlock()
	select {
	case <-w.reaped:
	case <-c.abandoned:
	case <-time.After(exitGrace):
	}
	if gauge != nil {
		gauge.Stop(leakGrace)
		for deadline := time.Now().Add(freePatience); c.lingers(w) && time.Now().Before(deadline); {
			time.Sleep(freePoll)
		}
	}
}

// lingers reports whether the driver has yet to free an ended worker's memory. That cannot be told
// beside other jobs, but the ledger then waits for it before it grants whole cards.
//
// Only what the other workers really hold explains used memory. Their budgets would hide as much late
// memory as they have yet to allocate, so those count only where the driver gives no better figure.
func (c *crew) lingers(ended *worker) bool {
	c.mu.Lock()
	unexplained := make(memory, len(c.cards))
	for card := range unexplained {
		unexplained[card] = -c.foreign[card] - trimMiB/4
	}
	for _, w := range c.workers {
		if w == ended || w.state == retiring {
			continue
		}
		for card, mib := range w.surelyHolds() {
			if c.blind() {
				mib = max(mib, w.holds(card))
			}
			unexplained[card] -= mib
		}
	}
	matters := !c.disbanded && c.ctx.Err() == nil && c.lease.hold != nil && c.lease.hold.Alone()
	c.mu.Unlock()
	for card := 0; matters && card < len(c.cards); card++ {
		if used, err := c.cards[card].Memory(); err == nil && unexplained[card]+size.CeilMiB(used.Used) > 0 {
			return true
		}
	}
	return false
}

// variablesFor returns what to add to the environment of a process that sees the cards in an order.
// The caller holds the lock.
func (c *crew) variablesFor(order []int) map[string]string {
	if c.lease.hold == nil {
		return nil
	}
	added := map[string]string{}
	for _, setting := range c.lease.hold.Environment(c.environment, c.devices(order)) {
		// The controller's own environment has the mask for another order by now.
		if name, value, _ := strings.Cut(setting, "="); name == gpu.MaskVariable || !slices.Contains(c.environment, setting) {
			added[name] = value
		}
	}
	return added
}

// awaitExit gives a worker all the time that its fixtures' teardown takes, unless the run has stopped.
func (c *crew) awaitExit(w *worker) {
	stopped := c.ctx.Done()
	var overdue <-chan time.Time
	for {
		select {
		case <-w.exited:
			return
		case <-c.abandoned:
			return
		case <-stopped:
			stopped, overdue = nil, time.After(stopGrace)
		case <-overdue:
			c.link.send(command{Op: "kill", Worker: w.number, Text: "the run stopped"})
		}
	}
}

// dismiss makes a worker retire. The caller holds the lock.
func (c *crew) dismiss(w *worker) {
	if w.state != retiring {
		w.state = retiring
		close(w.dismissed)
		c.notify()
	}
}

// deliver passes on a message about a worker.
func (c *crew) deliver(e *event) {
	c.mu.Lock()
	at := slices.IndexFunc(c.workers, func(w *worker) bool { return w.number == e.Worker })
	if at < 0 {
		c.mu.Unlock()
		return
	}
	w := c.workers[at]
	c.mu.Unlock()
	switch e.Op {
	case "spawned":
		c.attach(w, e.PID)
	case "collected":
		c.noteCollected(w)
	case "late_error":
		c.update(func() { c.lateErrors[e.Test] = append(c.lateErrors[e.Test], e) })
	case "reaped":
		close(w.reaped)
	case "exited":
		c.noteExit(w, e.Text)
	default:
		select {
		case w.events <- e:
		case <-w.dismissed:
		}
	}
}

func (c *crew) attach(w *worker, pid int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.lease.hold != nil {
		// This fails only for a process that has died already, which the controller reports.
		w.gauge, _ = c.lease.hold.Attach(pid, c.devices(w.order))
	}
}

// noteCollected ends a worker's start. The controller's ends when its conftest.py files are imported.
func (c *crew) noteCollected(w *worker) {
	measured, now, err := w.read(collectionName, exactly)
	if err != nil { // One of its cards has failed, which the engine learns from the host.
		c.update(func() {
			w.death = err.Error()
			c.dismiss(w)
		})
		return
	}
	c.update(func() {
		w.resting, w.imported, w.trimmed = now, slices.Clone(now), slices.Clone(now)
		if w.number != controllerNumber {
			c.startupHostMiB, w.host = measured.HostMemoryMiB, c.onIntegrated(measured.HostMemoryMiB)
		}
		c.noteCollection(measured)
		c.failedStarts, c.startupTime = 0, time.Duration(measured.Seconds*float64(time.Second))
		if w.state == starting {
			if w.state = idle; w.claim.forStartup {
				c.promise(w, nil)
			} else {
				w.state = busy
			}
		}
		c.raiseStartup(measured)
	})
}

func (c *crew) noteExit(w *worker, death string) {
	c.update(func() {
		if w.state == starting {
			if c.failedStarts++; c.failedStarts >= c.limit+mostFailedStarts && c.fault == nil {
				c.fault = fmt.Errorf("the tests cannot be collected: %s", death)
			}
		}
		w.death = cmp.Or(w.death, death)
		close(w.exited)
		c.dismiss(w)
	})
}

// giveBack ends a worker's claim, and the worker too unless it is fit for more.
func (c *crew) giveBack(w *worker, fit bool) {
	c.update(func() {
		if w.running = false; !fit {
			c.dismiss(w)
		} else if w.state == busy {
			w.state = idle
			c.promise(w, nil)
		}
	})
}

// dismissStaff makes every worker retire. The caller holds the lock.
func (c *crew) dismissStaff() {
	for _, w := range c.staff() {
		c.dismiss(w)
	}
}

// disband dismisses the workers for the last time.
func (c *crew) disband() {
	c.update(func() {
		c.disbanded = true
		c.dismissStaff()
	})
}

// blind reports whether the driver cannot say here which process holds what.
func (c *crew) blind() bool { return len(c.cards) > 0 && !c.host.TellsProcessesApart() }

// noteResting takes a reading from between two tests, and the names of the fixtures that still live.
func (c *crew) noteResting(w *worker, now memory, alive []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(w.fixtures, func(name string, _ memory) bool { return !slices.Contains(alive, name) })
	if slices.Equal(w.resting, now) {
		return
	}
	w.resting = now
	for card, mib := range now {
		if own := mib - w.imported[card] - w.heldByFixtures(card, func(string) bool { return true }); own > 0 {
			c.contextMiB = min(cmp.Or(c.contextMiB, largestContextMiB), own)
		}
	}
	c.notify()
}

// correctResting counts the memory that a later process list has shown an idle worker to hold beyond
// its own last reading. The caller holds the lock.
func (c *crew) correctResting() {
	for _, w := range c.staff() {
		if w.state != idle {
			continue
		}
		if held := w.resting.atLeast(w.surelyHolds()); !slices.Equal(held, w.resting) {
			w.resting = held
			c.notify()
		}
	}
}

// usesGPU reports whether any of the job's processes has been seen on a card.
func (c *crew) usesGPU() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.contextMiB > 0 || slices.ContainsFunc(c.workers, func(w *worker) bool { return w.resting.any() })
}

// mayBeCrowded reports whether anything but the worker's own test may have taken GPU memory.
func (c *crew) mayBeCrowded(w *worker) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.lease.hold != nil && !c.lease.held.whole && !c.lease.hold.Alone() {
		return true
	}
	return slices.ContainsFunc(c.staff(), func(other *worker) bool {
		return other != w && (other.resting.any() || other.host.any() || other.gauge != nil && memory(other.gauge.Current()).any())
	})
}

// roomFor returns how much of its first card a worker could use if no other were running a test.
func (c *crew) roomFor(w *worker) int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	room := c.room[w.order[0]] - w.host[w.order[0]]
	for _, other := range c.workers {
		if other != w {
			room -= other.holdsIdle(w.order[0])
		}
	}
	return max(room, 1)
}
