package ledger

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/gpuci/gpuci/internal/phrase"
	"github.com/gpuci/gpuci/internal/size"
)

// Candidate names a card that a request may be given. It is not an inventory.Card because the ledger's
// files store it, and because its UUID is that of the card's memory, which MIG instances can share.
type Candidate struct {
	UUID        string `json:"uuid"`
	Label       string `json:"label"`        // for messages, such as "GPU 0"
	CapacityMiB int64  `json:"capacity_mib"` // 0 when unknown: such a card is only given whole
}

// Request asks for cards.
type Request struct {
	Name      string      `json:"name"`
	Cards     []Candidate `json:"cards"`                // the candidates, the preferred first
	Count     int         `json:"count"`                // how many of them; 0 for all
	BudgetMiB int64       `json:"budget_mib,omitempty"` // on each; 0 for whole cards
	// BudgetsMiB gives each card of the lease its own budget, in the order of Lease.Cards, and
	// overrides Count and BudgetMiB. In the ledger BudgetMiB is then the largest, which is what a
	// release that does not know this field counts on every card.
	BudgetsMiB []int64 `json:"budgets_mib,omitempty"`
	Seconds    float64 `json:"seconds,omitempty"` // expected duration; 0 when unknown
	// InOrder takes the first candidates that have room, instead of those with the fewest tests.
	InOrder bool `json:"in_order,omitempty"`
	// Container limits the budgets of a container's tests together (container.go).
	Container Container `json:"container,omitzero"`

	// ResidentMiB is how much memory other programs may keep on a card that is given whole. With 0 it
	// is DefaultResidentMiB, or more if that memory stays for long and leaves room for PeakMiB.
	ResidentMiB int64 `json:"resident_mib,omitempty"`
	// Desktop says that other programs' memory is probably a desktop's, so there is no waiting for it to go.
	Desktop bool `json:"desktop,omitempty"`
	// PeakMiB is the expected use of each whole card. With 0 it is taken as half of the card.
	PeakMiB int64 `json:"peak_mib,omitempty"`
}

const (
	// maxMiB is far above any card, and bounds the work that a number in somebody's file can cause.
	maxMiB = 1 << 24
	// maxName keeps a message about an entry within one atomic write to a pipe.
	maxName = 400
)

// MayUse reports whether a card is one of the request's candidates.
func (r *Request) MayUse(uuid string) bool { return r.card(uuid) != nil }

func (r *Request) card(uuid string) *Candidate {
	if i := slices.IndexFunc(r.Cards, func(c Candidate) bool { return c.UUID == uuid }); i >= 0 {
		return &r.Cards[i]
	}
	return nil
}

func (r *Request) exclusive() bool { return r.BudgetMiB == 0 }

// budgets returns the budget of each card of the lease. A whole card has 0.
func (r *Request) budgets() []int64 {
	if len(r.BudgetsMiB) > 0 {
		return r.BudgetsMiB
	}
	return slices.Repeat([]int64{r.BudgetMiB}, r.Count)
}

// setBudgets stores the list only if its budgets differ.
func (r *Request) setBudgets(budgets []int64) {
	r.Count, r.BudgetMiB, r.BudgetsMiB = len(budgets), slices.Max(budgets), nil
	if slices.Min(budgets) != r.BudgetMiB {
		r.BudgetsMiB = slices.Clone(budgets)
	}
}

// Share describes what the request takes of each card.
func (r *Request) Share() string {
	if r.exclusive() {
		return "exclusive"
	}
	if len(r.BudgetsMiB) == 0 {
		return size.FormatMiB(r.BudgetMiB)
	}
	var budgets []string
	for _, mib := range r.BudgetsMiB {
		budgets = append(budgets, size.FormatMiB(mib))
	}
	return strings.Join(budgets, " + ")
}

// normalized fills in the defaults and drops the candidates that are too small. It fails if the
// request would not fit even on empty cards.
func (r *Request) normalized() (Request, error) {
	n := *r
	if n.Count < 0 || n.BudgetMiB < 0 || slices.ContainsFunc(n.BudgetsMiB, func(mib int64) bool { return mib <= 0 }) {
		return n, fmt.Errorf("%w: its budgets and its number of cards must be positive", ErrNeverFits)
	}
	n.Count = cmp.Or(len(n.BudgetsMiB), n.Count, len(n.Cards), 1)
	if n.Count > len(n.Cards) {
		return n, fmt.Errorf("%w: it needs %s and the job has %d", ErrNeverFits, phrase.Plural(n.Count, "card"), len(n.Cards))
	}
	budgets, capacities := n.budgets(), largestFirst(n.Cards)
	n.setBudgets(budgets)
	for rank, position := range byDescendingBudget(budgets) {
		if budgets[position] > capacities[rank] {
			return n, n.tooLarge()
		}
	}
	n.Cards = slices.DeleteFunc(slices.Clone(n.Cards), func(c Candidate) bool { return c.CapacityMiB < slices.Min(budgets) })
	if len(n.Name) > maxName {
		n.Name = strings.ToValidUTF8(n.Name[:maxName], "") + "..."
	}
	return n, nil
}

func (r *Request) tooLarge() error {
	var sizes []string
	for _, card := range r.Cards {
		sizes = append(sizes, fmt.Sprintf("%s has %s", card.Label, size.FormatMiB(card.CapacityMiB)))
	}
	return fmt.Errorf("%w: it needs %s on %s, and %s", ErrNeverFits, r.Share(), phrase.Plural(r.Count, "card"), strings.Join(sizes, ", "))
}

// largestFirst returns the cards' capacities in descending order.
func largestFirst(cards []Candidate) []int64 {
	capacities := make([]int64, len(cards))
	for i, card := range cards {
		capacities[i] = card.CapacityMiB
	}
	slices.SortFunc(capacities, func(a, b int64) int { return cmp.Compare(b, a) })
	return capacities
}

// byDescendingBudget returns the positions of the budgets, that of the largest first. A card that
// suits a budget suits every smaller one, so matching them in this order never misses a solution.
func byDescendingBudget(budgets []int64) []int {
	positions := make([]int, len(budgets))
	for i := range positions {
		positions[i] = i
	}
	slices.SortStableFunc(positions, func(a, b int) int { return cmp.Compare(budgets[b], budgets[a]) })
	return positions
}
