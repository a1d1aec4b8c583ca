// Package ledger is the host-wide ledger of who holds which card, and who waits.
//
// There is no daemon. The ledger is a folder with one file for each request, which its owner keeps
// locked: the kernel drops the lock on any death, in any namespace, so a file that can be locked is
// garbage. Whoever holds the lock on the folder itself reads every file, works out the same plan as
// anybody else would (plan.go), and changes only its own file. A named pipe beside each file wakes
// its owner and brings news of neighbours.
package ledger

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gpuci/gpuci/internal/phrase"
	"github.com/gpuci/gpuci/internal/size"
)

// Errors that callers tell apart.
var (
	ErrNeverFits   = errors.New("the request can never fit")
	ErrWaitTooLong = errors.New("gave up waiting for a GPU")
)

// Card is a card that a request may be given.
type Card struct {
	UUID        string `json:"uuid"`
	Label       string `json:"label"`        // for messages, such as "GPU 0"
	CapacityMiB int64  `json:"capacity_mib"` // 0 when unknown: such a card is only given whole
}

// Request asks for cards.
type Request struct {
	Name      string  `json:"name"`
	Cards     []Card  `json:"cards"`                // the candidates, the preferred first
	Count     int     `json:"count"`                // how many of them; 0 for all
	BudgetMiB int64   `json:"budget_mib,omitempty"` // on each; 0 for whole cards
	Seconds   float64 `json:"seconds,omitempty"`    // expected duration; 0 when unknown
	// ResidentMiB is how much memory that stays in use outside the ledger still lets a card count
	// as whole. 0 means DefaultResidentMiB.
	ResidentMiB int64 `json:"resident_mib,omitempty"`
}

// Entry is a request in the ledger. Releases of gpuci share ledgers, so fields may only be added.
type Entry struct {
	Request
	ID     string    `json:"-"`
	Ticket int64     `json:"ticket"`           // its place in the queue
	Parent string    `json:"parent,omitempty"` // the lease that it divides, if it is nested
	PID    int       `json:"pid"`              // for people only: it may be of another namespace
	UID    int       `json:"uid"`
	Since  time.Time `json:"since"` // when it began to wait, or to hold
	Held   []Holding `json:"held,omitempty"`
	// Slipped marks a holder that went ahead of a waiter because it would not delay it.
	Slipped bool `json:"slipped,omitempty"`

	written time.Time // when its owner last showed signs of life
}

// Holding is an entry's hold on one card.
type Holding struct {
	UUID string `json:"uuid"`
	// UsedMiB is the holder's latest use; absent until the driver has told it apart from others'.
	UsedMiB *int64 `json:"used_mib,omitempty"`
	// BaseMiB is the memory in use outside the ledger when the card last had no holder.
	BaseMiB int64 `json:"base_mib,omitempty"`
}

// Holding returns the entry's hold on a card, or nil.
func (e *Entry) Holding(uuid string) *Holding {
	if i := slices.IndexFunc(e.Held, func(h Holding) bool { return h.UUID == uuid }); i >= 0 {
		return &e.Held[i]
	}
	return nil
}

// Waiting reports whether the entry holds nothing yet.
func (e *Entry) Waiting() bool { return len(e.Held) == 0 }

// MayUse reports whether a card is one of the request's candidates.
func (r *Request) MayUse(uuid string) bool {
	return r.card(uuid) != nil
}

func (r *Request) card(uuid string) *Card {
	if i := slices.IndexFunc(r.Cards, func(c Card) bool { return c.UUID == uuid }); i >= 0 {
		return &r.Cards[i]
	}
	return nil
}

func (r *Request) exclusive() bool { return r.BudgetMiB == 0 }

// Share describes what the request takes of each card.
func (r *Request) Share() string {
	if r.exclusive() {
		return "exclusive"
	}
	return size.FormatMiB(r.BudgetMiB)
}

// maxMiB is far above any card, and bounds the work that a number in somebody's file can cause.
const maxMiB = 1 << 24

// maxName keeps a note about an entry within one atomic write to a pipe.
const maxName = 400

// normalized drops the candidates that are too small, and fails if too few are left.
func (r *Request) normalized() (Request, error) {
	n := *r
	if n.Count == 0 {
		n.Count = max(1, len(r.Cards))
	}
	if n.Count > len(r.Cards) {
		return n, fmt.Errorf("%w: it needs %s and the job has %d", ErrNeverFits, phrase.Plural(n.Count, "card"), len(r.Cards))
	}
	n.Cards = slices.DeleteFunc(slices.Clone(r.Cards), func(c Card) bool { return c.CapacityMiB < r.BudgetMiB })
	if n.Count > len(n.Cards) {
		var sizes []string
		for _, card := range r.Cards {
			sizes = append(sizes, fmt.Sprintf("%s has %s", card.Label, size.FormatMiB(card.CapacityMiB)))
		}
		return n, fmt.Errorf("%w: it needs %s on %s, and %s", ErrNeverFits, r.Share(), phrase.Plural(n.Count, "card"), strings.Join(sizes, ", "))
	}
	if len(n.Name) > maxName {
		n.Name = strings.ToValidUTF8(n.Name[:maxName], "") + "..."
	}
	return n, nil
}

// sane reports whether an entry read from a file can be planned with.
func (e *Entry) sane() bool {
	inRange := func(mib int64) bool { return mib >= 0 && mib <= maxMiB }
	return e.Ticket > 0 && e.Count > 0 && e.Count <= len(e.Cards) && inRange(e.BudgetMiB) &&
		!slices.ContainsFunc(e.Cards, func(c Card) bool { return !inRange(c.CapacityMiB) }) &&
		!slices.ContainsFunc(e.Held, func(h Holding) bool {
			return !e.MayUse(h.UUID) || !inRange(h.BaseMiB) || h.UsedMiB != nil && !inRange(*h.UsedMiB)
		})
}
