package ledger

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

const tick = 100 * time.Millisecond

// world is a host without files or clocks. It runs the real accounts and plans, and keeps the truth
// about the cards' memory apart from them.
type world struct {
	cards     []Candidate
	freeDelay time.Duration
	// pick chooses which of several woken waiters gets the lock first.
	pick func(n int) int
	// granted, if set, is told of each grant.
	granted func(*job)

	now       time.Time
	jobs      []*job // in ticket order
	accounts  accounts
	strangers map[string]int64
	unfreed   []unfreed
	tickets   int64
	history   strings.Builder
}

// job is a test, or a worker that runs several.
type job struct {
	*Entry
	lasts     time.Duration
	allocates time.Duration // how long after its start it takes its memory
	percent   int64         // of its budget that it takes
	publishes time.Duration // how long after that the driver lists it; negative for never
	next      []int64       // the budgets of a worker's later tests
	stopped   bool
	woken     bool

	ran  time.Duration
	used map[string]int64
}

type unfreed struct {
	uuid  string
	mib   int64
	until time.Time
}

func newWorld(capacities ...int64) *world {
	w := &world{now: time.Unix(1e9, 0), accounts: accounts{}, strangers: map[string]int64{}, pick: func(int) int { return 0 }}
	for i, mib := range capacities {
		w.cards = append(w.cards, Candidate{UUID: fmt.Sprint(i), Label: fmt.Sprint("GPU ", i), CapacityMiB: mib})
	}
	return w
}

func (w *world) log(format string, args ...any) {
	fmt.Fprintf(&w.history, "%6.1fs %s\n", w.now.Sub(time.Unix(1e9, 0)).Seconds(), fmt.Sprintf(format, args...))
}

// arrive returns nil for a request that can never fit.
func (w *world) arrive(request Request, j job) *job {
	request, err := request.normalized()
	if err != nil {
		return nil
	}
	w.tickets++
	request.Name = fmt.Sprint("job", w.tickets)
	j.Entry = &Entry{Request: request, ID: request.Name, Version: entryVersion, Ticket: w.tickets, Since: w.now, written: w.now}
	j.used, j.woken = map[string]int64{}, true
	w.jobs = append(w.jobs, &j)
	w.log("%s asks for %s on %d of %v", j.ID, j.Share(), j.Count, j.Cards)
	w.settle()
	return &j
}

// end removes a job, as its release and its death both do.
func (w *world) end(j *job) {
	w.log("%s ends", j.ID)
	w.wakeFollowers(w.plan(), j)
	w.jobs = slices.DeleteFunc(w.jobs, func(other *job) bool { return other == j })
	for _, h := range j.Held {
		w.unfreed = append(w.unfreed, unfreed{h.UUID, j.used[h.UUID], w.now.Add(w.freeDelay)})
	}
	w.accounts.update(w.entries(), nil, w.now)
}

func (w *world) entries() []*Entry {
	var entries []*Entry
	for _, j := range w.jobs {
		entries = append(entries, j.Entry)
	}
	return entries
}

func (w *world) plan() *plan { return newPlan(w.entries(), "", w.accounts, w.now) }

func (w *world) unfreedMiB(uuid string) (mib int64) {
	for _, u := range w.unfreed {
		if u.uuid == uuid && u.until.After(w.now) {
			mib += u.mib
		}
	}
	return mib
}

// reservedMiB adds up the true budgets on a card, of the jobs that pass a check.
func (w *world) reservedMiB(card Candidate, check func(*job) bool) (mib int64) {
	for _, j := range w.jobs {
		if h := j.Holding(card.UUID); h != nil && check(j) {
			if mib += j.BudgetOn(h); j.exclusive() {
				mib += card.CapacityMiB
			}
		}
	}
	return mib
}

func anyJob(*job) bool { return true }

// read is the driver. Time passes a little, as it does between any two events.
func (w *world) read(cards []Candidate) map[string]reading {
	w.now = w.now.Add(time.Microsecond)
	readings := map[string]reading{}
	for _, card := range cards {
		mib := w.strangers[card.UUID] + w.unfreedMiB(card.UUID)
		for _, j := range w.jobs {
			mib += j.used[card.UUID]
		}
		readings[card.UUID] = reading{usedMiB: mib, at: w.now}
	}
	w.now = w.now.Add(time.Microsecond)
	return readings
}

// settle lets the woken waiters make their attempts, one at a time.
func (w *world) settle() {
	for {
		woken := slices.DeleteFunc(slices.Clone(w.jobs), func(j *job) bool { return !j.woken || j.stopped || !j.queued() })
		if len(woken) == 0 {
			return
		}
		w.attempt(woken[w.pick(len(woken))])
	}
}

// attempt follows waiter.attempt: a job reads only the cards that it can see.
func (w *world) attempt(j *job) {
	j.woken = false
	w.accounts.update(w.entries(), w.read(j.Cards), w.now)
	p := w.plan()
	for _, other := range w.jobs {
		_, offered := p.offers[other.ID]
		other.woken = other.woken || offered && other.Ticket > j.Ticket
	}
	if made, offered := p.offers[j.ID]; offered {
		w.wakeFollowers(p, j)
		j.accept(made, nil, w.now)
		j.ran = 0
		w.accounts.update(w.entries(), nil, w.now)
		w.log("%s takes %s of %v", j.ID, j.Share(), j.heldCards())
		if w.granted != nil {
			w.granted(j)
		}
	} else if p.wanted[j.ID] {
		w.end(j)
	}
}

func (w *world) wakeFollowers(p *plan, leaving *job) {
	for _, j := range w.jobs {
		j.woken = j.woken || p.poller(j.Entry) == leaving.Entry
	}
}

// pass lets time go by. With frozen set, no running test ends.
func (w *world) pass(d time.Duration, frozen bool) {
	for range d / tick {
		w.now = w.now.Add(tick)
		for _, j := range w.jobs {
			if !j.stopped {
				j.written = w.now
			}
		}
		for _, j := range slices.Clone(w.jobs) {
			if !j.stopped && !j.queued() {
				w.work(j, frozen)
			}
		}
		p := w.plan()
		for _, j := range w.jobs {
			j.woken = j.woken || p.poller(j.Entry) == nil
		}
		w.settle()
	}
}

func (w *world) work(j *job, frozen bool) {
	j.ran += tick
	for i := range j.Held {
		h := &j.Held[i]
		if j.ran >= j.allocates && j.used[h.UUID] == 0 {
			j.used[h.UUID] = max(2*contextMiB, j.BudgetOn(h)*j.percent/100)
		}
		if j.publishes >= 0 && j.ran >= j.allocates+j.publishes {
			h.UsedMiB = new(j.used[h.UUID])
		}
		if h.UsedMiB == nil {
			w.accounts[h.UUID].noteFall(w.read(j.heldCards())[h.UUID])
		}
	}
	switch {
	case j.ran < j.lasts || frozen:
	case len(j.next) == 0:
		w.end(j)
	default:
		w.resize(j, j.next[0])
		j.next = j.next[1:]
	}
}

// resize starts a worker's next test. It keeps as much of its memory as its new budget allows.
func (w *world) resize(j *job, mib int64) {
	budgets, grows, err := j.budgetsFor(Size{BudgetsMiB: []int64{mib}})
	if err != nil {
		return
	}
	w.log("%s resizes to %d", j.ID, mib)
	if grows {
		w.tickets++
		j.Growth, j.Ticket, j.woken = &Size{BudgetsMiB: budgets}, w.tickets, true
		slices.SortFunc(w.jobs, func(a, b *job) int { return byTicket(a.Entry, b.Entry) })
		return
	}
	for i := range j.Held {
		h := &j.Held[i]
		if j.used[h.UUID] = min(j.used[h.UUID], mib); h.UsedMiB != nil {
			h.UsedMiB = new(j.used[h.UUID])
		}
	}
	j.resize(Size{BudgetsMiB: budgets}, w.now)
	j.ran = 0
}
