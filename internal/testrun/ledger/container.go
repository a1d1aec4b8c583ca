package ledger

// A container's memory limit.
//
// An integrated GPU allocates from the host's memory, of which a container may use only a part. The
// card's capacity is the same for everybody, so that limit is a second condition: a waiter joins the
// queue for the cards only once it fits in the limit beside its container's holders and earlier
// waiters. Until then it reserves nothing, and so delays no other container.
//
// For example, a container may use 8 GiB, and its test A holds 5. B asks for 4, and waits for A. C asks
// for 1, and waits too, since 5 + 4 + 1 is over the limit. Tests outside the container go ahead.

// Container is a limit on the budgets of all the requests that have the same ID. A request that is
// larger than the limit starts when the container has no other.
type Container struct {
	ID       uint64 `json:"id"`
	LimitMiB int64  `json:"limit_mib"` // 0 for no limit
}

// containedMiB is what a holder takes of its container's limit. Whole cards keep all others off anyway.
func (e *Entry) containedMiB() (mib int64) {
	for i := range e.Held {
		if !e.exclusive() {
			mib += e.reservedMiB(&e.Held[i])
		}
	}
	return mib
}

// exceedsContainer must be called for each queued entry in ticket order. It counts the entry against
// its container's limit, and reports whether it must wait for that.
func (p *plan) exceedsContainer(e *Entry) bool {
	if e.Container.LimitMiB == 0 || p.blockedByResidents(e) {
		return false
	}
	var asked int64
	for _, n := range needsOf(e) {
		asked += n.mib
	}
	others := p.containedMiB[e.Container] - e.containedMiB()
	p.containedMiB[e.Container] = others + max(asked, e.containedMiB())
	return asked > 0 && others > 0 && others+asked > e.Container.LimitMiB
}

// awaitContainer asks the container's idle holders to leave, and this entry too if it is a holder that
// wants to grow. Neither would end by itself.
func (p *plan) awaitContainer(e *Entry) {
	p.overLimit[e.ID] = true
	for _, other := range p.entries {
		if other.Container == e.Container && other.Idle || other == e && e.Growth != nil {
			p.wanted[other.ID] = true
		}
	}
}
