package sample

import (
	"cmp"
	"slices"
)

// claim is the memory that a gauge's test held in its last list, and what anybody has freed since.
type claim struct {
	gauge          *gauge
	mib, fallenMiB int64
}

// publish passes on what this process's tests hold on the card, once the lists are known to work.
func (r *reader) publish() {
	r.publishing.Lock()
	defer r.publishing.Unlock()
	var claims []claim
	for _, g := range r.subscribers() {
		if s := g.session; s.setting.Publish == nil || s.closed.Load() || !r.meter.proven.Load() {
			continue
		}
		g.update(func(t *tally) {
			switch {
			case t.lists == 0 || t.blind:
			case g.session.setting.Resizable:
				claims = append(claims, claim{g, t.surelyHeld(), 0})
			default:
				claims = append(claims, claim{g, t.own, falls(t.trace)})
			}
		})
	}
	deductFalls(claims)
	// The figures that fall go first, so that the sum is at no moment too high.
	slices.SortFunc(claims, func(a, b claim) int { return cmp.Compare(a.mib-a.gauge.publishedMiB, b.mib-b.gauge.publishedMiB) })
	for _, c := range claims {
		c.gauge.publishedMiB = c.mib
		c.gauge.session.setting.Publish(c.gauge.position, c.mib)
	}
}

// deductFalls lowers the claims until they add up to the least that their tests hold together. Any of
// the tests may have freed what the card has lost, but it was freed only once. Taken off every claim,
// one fall would leave most of a crowded card's memory unexplained, and so keep waiting tests out.
func deductFalls(claims []claim) {
	var left int64
	for _, c := range claims {
		left = max(left, c.fallenMiB)
	}
	for i, c := range claims {
		freed := min(c.mib, c.fallenMiB, left)
		claims[i].mib, left = c.mib-freed, left-freed
	}
}
