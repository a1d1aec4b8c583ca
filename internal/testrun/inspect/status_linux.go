// Package inspect describes the machine to its owner: who holds the cards, what would go wrong, and
// how much room Bazel may count on.
package inspect

import (
	"context"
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
	ForeignMiB  int64  `json:"foreign_mib"`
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
	PID       int     `json:"pid"`
	UID       int     `json:"uid"`
	share     string
}

// Status writes the holders and waiters of each of the job's cards.
func Status(ctx context.Context, out io.Writer, options execute.Options, asJSON bool) error {
	host := execute.Open(options)
	cards, err := host.Cards()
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
	text := []byte(s.String())
	if asJSON {
		if text, err = document.Marshal(s); err != nil {
			return err
		}
	}
	_, err = out.Write(text)
	return err
}

func statusOf(card *gpu.Device, survey *ledger.Survey) cardStatus {
	s := cardStatus{
		Index: card.Index, UUID: card.UUID, Name: card.Name, CapacityMiB: card.CapacityMiB,
		ForeignMiB: survey.ForeignMiB[card.UUID], Holders: []user{}, Waiters: []user{},
	}
	for _, entry := range survey.Entries {
		u := user{
			Name: entry.Name, Group: "shared", BudgetMiB: entry.BudgetMiB, GPUs: entry.Count, Nested: entry.Parent != "",
			Seconds: time.Since(entry.Since).Seconds(), PID: entry.PID, UID: entry.UID, share: entry.Share(),
		}
		if entry.BudgetMiB == 0 {
			u.Group = "exclusive"
		}
		if holding := entry.Holding(card.UUID); holding != nil {
			u.UsedMiB = holding.UsedMiB
			s.Holders = append(s.Holders, u)
		} else if entry.Waiting() && entry.MayUse(card.UUID) {
			s.Waiters = append(s.Waiters, u)
		}
	}
	return s
}

func (s status) String() string {
	if len(s.Cards) == 0 {
		return "The job has no card.\n"
	}
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, card := range s.Cards {
		lines := []string{fmt.Sprintf("GPU %d: %s, %s, %s in use outside gpuci (%s)",
			card.Index, card.Name, size.FormatMiB(card.CapacityMiB), size.FormatMiB(card.ForeignMiB), card.UUID)}
		lines = slices.Concat(lines, rows("holds", card.Holders), rows("waits", card.Waiters))
		if len(lines) == 1 {
			lines = append(lines, "  no holders or waiters")
		}
		_, _ = fmt.Fprintln(table, strings.Join(lines, "\n"))
	}
	_ = table.Flush()
	return text.String()
}

func rows(verb string, users []user) []string {
	var lines []string
	for _, u := range users {
		share := u.share
		if u.GPUs > 1 {
			share += fmt.Sprintf(" on %d cards", u.GPUs)
		}
		if u.UsedMiB != nil {
			share += ", uses " + size.FormatMiB(*u.UsedMiB)
		}
		if u.Nested {
			share += ", nested"
		}
		lines = append(lines, fmt.Sprintf("  %s\t%s\tfor %.0fs\tuser %d, pid %d\t%s", verb, share, u.Seconds, u.UID, u.PID, phrase.Printable(u.Name)))
	}
	return lines
}
