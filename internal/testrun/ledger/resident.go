package ledger

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"slices"
	"time"
)

const (
	// settleTime tells a resident, such as a display server, from memory that is about to be freed.
	settleTime = 2 * time.Second
	// A busy card cannot show that a large resident has left, so that is checked again this often.
	recheckLargeAfter = time.Minute
)

// marker says that a card with no holder has had about this much memory in use, or more, since a
// time. It is kept as the name of an empty file, so that one test's patience serves the next.
type marker struct {
	card  uint64
	mib   int64
	since int64 // Unix milliseconds
}

const markerFormat = "resident-%016x-%d-%d"

func (m marker) name() string { return fmt.Sprintf(markerFormat, m.card, m.mib, m.since) }

func parseMarker(name string) (m marker, ok bool) {
	_, err := fmt.Sscanf(name, markerFormat, &m.card, &m.mib, &m.since)
	return m, err == nil && m.name() == name
}

func (m marker) age(now time.Time) time.Duration { return now.Sub(time.UnixMilli(m.since)) }

func cardKey(uuid string) uint64 {
	hash := fnv.New64a()
	_, _ = hash.Write([]byte(uuid))
	return hash.Sum64()
}

// observe returns a card's markers after a reading, and the memory that they show to be resident.
// A rise starts a new marker and leaves the lower ones, so that the resident under a passing
// allocation is not doubted again.
func observe(markers []marker, card Card, usedMiB int64, idle bool, now time.Time) (kept []marker, residentMiB int64) {
	top := marker{card: cardKey(card.UUID), mib: usedMiB, since: now.UnixMilli()}
	for _, m := range markers {
		switch age := m.age(now); {
		case age < 0, !idle && m.mib > DefaultResidentMiB(card.CapacityMiB) && age > recheckLargeAfter:
		case m.mib+noiseMiB >= usedMiB && idle:
			if m.since <= top.since {
				top.since, top.mib = m.since, m.mib
			}
		default:
			kept = append(kept, m)
		}
	}
	if top.mib > usedMiB+noiseMiB {
		top.mib = usedMiB
	}
	const mostMarkers = 4
	slices.SortFunc(kept, func(a, b marker) int { return cmp.Compare(a.mib, b.mib) })
	if idle && usedMiB > noiseMiB {
		kept = append(kept[:min(len(kept), mostMarkers-1)], top)
	}
	for _, m := range kept {
		if m.age(now) >= settleTime {
			residentMiB = max(residentMiB, m.mib)
		}
	}
	return kept, residentMiB
}
