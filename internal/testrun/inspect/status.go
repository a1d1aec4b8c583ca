// Package inspect describes the machine to its owner: who holds the cards, what would go wrong, and
// how much room Bazel may count on.
package inspect

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/gpuci/gpuci/internal/document"
	"github.com/gpuci/gpuci/internal/gpu"
	"github.com/gpuci/gpuci/internal/phrase"
	"github.com/gpuci/gpuci/internal/size"
	"github.com/gpuci/gpuci/internal/testrun/execute"
	"github.com/gpuci/gpuci/internal/testrun/ledger"
)

type status struct {
	Version int          `json:"version"`
	Cards   []cardStatus `json:"cards"`
}

type cardStatus struct {
	Index       int    `json:"index"`
	UUID        string `json:"uuid"`
	Name        string `json:"name"`
	CapacityMiB int64  `json:"capacity_mib"`
	ForeignMiB  int64  `json:"foreign_mib"`        // in use, and part of no lease
	DrainingMiB int64  `json:"draining_mib"`       // the part of that which ended tests may have left
	ResidentMiB int64  `json:"resident_mib"`       // the part of that which has stayed
	FreeMiB     *int64 `json:"free_mib,omitempty"` // the largest budget that fits; unknown inside a test
	Fault       string `json:"fault,omitempty"`
	Holders     []user `json:"holders"`
	Waiters     []user `json:"waiters"` // in queue order; one that may take several cards is under each
}

type user struct {
	Name      string  `json:"name"`
	Group     string  `json:"group"`
	BudgetMiB int64   `json:"budget_mib,omitempty"`
	UsedMiB   *int64  `json:"used_mib,omitempty"`
	GPUs      int     `json:"gpus"`
	Seconds   float64 `json:"seconds"` // held, or waited, so far
	Nested    bool    `json:"nested,omitempty"`
	Idle      bool    `json:"idle,omitempty"`
	Suspended bool    `json:"suspended,omitempty"`
	PID       int     `json:"pid"`
	UID       int     `json:"uid"`
}

// Status writes the holders and waiters of each of the job's cards. A card that has failed is
// listed last, and is also the error.
func Status(ctx context.Context, out io.Writer, options execute.Options, asJSON bool) error {
	host := execute.Open(options)
	cards, err := host.UsableCards()
	if err != nil {
		return err
	}
	survey, err := host.Survey(ctx)
	if err != nil {
		return err
	}
	s := status{Version: document.Version, Cards: []cardStatus{}}
	for _, card := range cards {
		s.Cards = append(s.Cards, statusOf(card, survey))
	}
	var faults []error
	for _, fault := range host.Faults() {
		sick := statusOf(fault.Card, survey)
		sick.Fault, faults = fault.Err.Error(), append(faults, fault)
		s.Cards = append(s.Cards, sick)
	}
	text := []byte(s.String())
	if asJSON {
		if text, err = document.Marshal(s); err != nil {
			return err
		}
	}
	_, err = out.Write(text)
	return errors.Join(append(faults, err)...)
}

func statusOf(card *gpu.Device, survey *ledger.Survey) cardStatus {
	id := card.MemoryID()
	memory, known := survey.Memory[id]
	s := cardStatus{
		Index: card.Index, UUID: card.UUID, Name: card.Name, CapacityMiB: card.CapacityMiB, Holders: []user{}, Waiters: []user{},
		ForeignMiB: survey.ForeignMiB[id], DrainingMiB: memory.DrainingMiB, ResidentMiB: memory.ResidentMiB,
	}
	if known {
		s.FreeMiB = &memory.FreeMiB
	}
	for _, entry := range survey.Entries {
		if holding := entry.Holding(id); holding != nil {
			holder := userOf(entry, entry.BudgetOn(holding))
			holder.UsedMiB = holding.UsedMiB
			s.Holders = append(s.Holders, holder)
			if growth := entry.Growth; growth != nil {
				s.Waiters = append(s.Waiters, userOf(entry, slices.Max(growth.BudgetsMiB)))
			}
		} else if entry.Waiting() && entry.MayUse(id) {
			s.Waiters = append(s.Waiters, userOf(entry, entry.BudgetMiB))
		}
	}
	return s
}

func userOf(entry *ledger.Entry, budgetMiB int64) user {
	u := user{
		Name: entry.Name, Group: "shared", BudgetMiB: budgetMiB, GPUs: entry.Count, Seconds: time.Since(entry.Since).Seconds(),
		Nested: entry.Parent != "", Idle: entry.Idle, Suspended: entry.Suspended(time.Now()), PID: entry.PID, UID: entry.UID,
	}
	if budgetMiB == 0 {
		u.Group = "exclusive"
	}
	return u
}

func (s status) String() string {
	if len(s.Cards) == 0 {
		return "The job has no card.\n"
	}
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, card := range s.Cards {
		lines := slices.Concat([]string{card.heading()}, rows("holds", card.Holders), rows("waits", card.Waiters))
		if len(lines) == 1 {
			lines = append(lines, "  no holders or waiters")
		}
		_, _ = fmt.Fprintln(table, strings.Join(lines, "\n"))
	}
	_ = table.Flush()
	return text.String()
}

func (c *cardStatus) heading() string {
	if c.Fault != "" {
		return fmt.Sprintf("GPU %d has failed: %s", c.Index, c.Fault)
	}
	parts := []string{c.Name, size.FormatMiB(c.CapacityMiB)}
	if c.FreeMiB != nil {
		parts = append(parts, size.FormatMiB(*c.FreeMiB)+" free", size.FormatMiB(c.ForeignMiB-c.DrainingMiB)+" in use outside gpuci")
	}
	if c.DrainingMiB > 0 {
		parts = append(parts, "up to "+size.FormatMiB(c.DrainingMiB)+" not yet freed by ended tests")
	}
	return fmt.Sprintf("GPU %d: %s (%s)", c.Index, strings.Join(parts, ", "), c.UUID)
}

func rows(verb string, users []user) []string {
	var lines []string
	for _, u := range users {
		lines = append(lines, fmt.Sprintf("  %s\t%s\tfor %.0fs\tuser %d, pid %d\t%s", verb, u.share(), u.Seconds, u.UID, u.PID, phrase.Printable(u.Name)))
	}
	return lines
}

func (u *user) share() string {
	share := u.Group
	if u.BudgetMiB > 0 {
		share = size.FormatMiB(u.BudgetMiB)
	}
	if u.GPUs > 1 {
		share += fmt.Sprintf(" on %d cards", u.GPUs)
	}
	if u.UsedMiB != nil {
		share += ", uses " + size.FormatMiB(*u.UsedMiB)
	}
	if u.Nested {
		share += ", nested"
	}
	if u.Idle {
		share += ", idle"
	}
	if u.Suspended {
		share += ", suspended"
	}
	return share
}
