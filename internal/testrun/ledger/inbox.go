package ledger

import (
	"encoding/json"
	"slices"
	"sync"
)

// Neighbour is a test that held one of a lease's cards at the same time.
type Neighbour struct {
	ID        string `json:"id"`
	Name      string `json:"name"`
	BudgetMiB int64  `json:"budget_mib"`
	// OverranMiB is the most that it is known to have used, if that was above its budget; else 0.
	OverranMiB int64 `json:"overran_mib,omitempty"`
}

func neighbourOf(e *Entry) Neighbour {
	n := Neighbour{ID: e.ID, Name: e.Name, BudgetMiB: e.BudgetMiB}
	for i := range e.Held {
		if h := &e.Held[i]; h.UsedMiB != nil {
			n.noteUse(*h.UsedMiB, e.BudgetOn(h))
		}
	}
	return n
}

func (n *Neighbour) noteUse(mib, budgetMiB int64) {
	if budgetMiB > 0 && mib > max(budgetMiB, n.OverranMiB) {
		n.OverranMiB, n.BudgetMiB = mib, budgetMiB
	}
}

// A pipe carries lines: an empty one to wake its owner, or a Neighbour.
var wakeUp = []byte("\n")

func (n *Neighbour) line() []byte {
	data, _ := json.Marshal(n)
	return append(data, '\n')
}

// inbox is what has come through an owner's pipe.
type inbox struct {
	woken chan struct{}

	mu         sync.Mutex
	pipe       *pipe
	neighbours []Neighbour
}

func (in *inbox) readFrom(p *pipe) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.pipe = p
}

func (in *inbox) receive(line []byte) {
	if n := new(Neighbour); json.Unmarshal(line, n) == nil {
		in.add(*n)
	} else {
		in.wake()
	}
}

func (in *inbox) wake() {
	select {
	case in.woken <- struct{}{}:
	default:
	}
}

// add ignores an ID that could not be a file's name in the folder.
func (in *inbox) add(n Neighbour) {
	if _, ok := idOf(n.ID, ""); !ok {
		return
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	if i := slices.IndexFunc(in.neighbours, func(known Neighbour) bool { return known.ID == n.ID }); i < 0 {
		in.neighbours = append(in.neighbours, n)
	} else {
		in.neighbours[i].noteUse(n.OverranMiB, n.BudgetMiB)
	}
}

// known includes every message that was sent before the call.
func (in *inbox) known() []Neighbour {
	in.mu.Lock()
	p := in.pipe
	in.mu.Unlock()
	p.flush()
	in.mu.Lock()
	defer in.mu.Unlock()
	return slices.Clone(in.neighbours)
}

func (in *inbox) forget() {
	in.known()
	in.mu.Lock()
	defer in.mu.Unlock()
	in.neighbours = nil
}
