package sample

import "time"

// pace is the host's rate limit on process lists. The driver has one lock for all its cards, and
// processes in different PID namespaces cannot share a list, so the limit covers every card and
// every process.
//
// Each list adds listInterval times its duration to a debt, which passing time pays off. A list may
// start while the debt is below an allowance. The allowance grows with the time that the caller has
// waited, so the longest waiter goes first, with no queue in which the dead could keep a place.
type pace struct{ file File }

const (
	// listInterval keeps lists to 2.9% of the driver's time.
	listInterval = 35
	// The allowance starts at leastAllowance, and grows by an eighth of the wait.
	leastAllowance = 100 * time.Millisecond
	mostAllowance  = 10 * time.Second
	// firstCost is assumed of a list until one has been timed, and the other two bound what is believed.
	firstCost = 5 * time.Millisecond
	leastCost = 50 * time.Microsecond
	mostCost  = 100 * time.Millisecond
)

type account struct {
	debt time.Duration
	// cost is what a list is taken to cost. It follows the timings down at once, but at most doubles with
	// each: on a busy host a timing often includes a wait for the CPU, during which the lock was free.
	cost time.Duration
}

func (p pace) read(now time.Time) account {
	n := pacePart.read(p.file)
	if len(n) != pacePart.most {
		return account{cost: firstCost}
	}
	a := account{debt: time.Unix(0, n[0]).Sub(now), cost: time.Duration(n[1])}
	if a.debt < 0 || a.debt > time.Minute { // The second happens when the clock is set back.
		a.debt = 0
	}
	return a
}

func (p pace) write(a account, now time.Time) {
	pacePart.write(p.file, []int64{now.Add(a.debt).UnixNano(), int64(a.cost)})
}

func (a account) allows(waited time.Duration) bool {
	return a.debt <= min(leastAllowance+waited/8, mostAllowance)
}

// take charges for one list, if it is the turn of a caller who has waited so long.
func (p pace) take(now time.Time, waited time.Duration) (charged time.Duration, ok bool) {
	a := p.read(now)
	if !a.allows(waited) {
		return 0, false
	}
	a.debt += listInterval * a.cost
	p.write(a, now)
	return a.cost, true
}

// settle corrects the charge, now that so many lists have taken so long in all.
func (p pace) settle(now time.Time, charged, took time.Duration, lists int) {
	a := p.read(now)
	a.cost = max(leastCost, min(took/time.Duration(lists), 2*a.cost, mostCost))
	a.debt += listInterval * (a.cost*time.Duration(lists) - charged)
	p.write(a, now)
}
