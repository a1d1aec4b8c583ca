package bandwidth

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/gpuci/gpuci/internal/document"
	"github.com/gpuci/gpuci/internal/phrase"
)

// Baseline is a saved report that later runs are compared with. A nil Baseline has no figures.
type Baseline struct {
	path   string
	report Report
}

// ReadBaseline reads a file as ParseBaseline does.
func ReadBaseline(path string) (*Baseline, error) {
	data, err := document.JSON.Read(path)
	if err != nil {
		return nil, err
	}
	return ParseBaseline(path, data)
}

// ParseBaseline reads the JSON report of the bench or of `gpuci check`. The latter has no rates,
// unless it holds a report of the bench. The errors name the file and line.
func ParseBaseline(path string, data []byte) (*Baseline, error) {
	b := &Baseline{path: path}
	if err := document.DecodeJSON(path, data, &b.report); err != nil {
		return nil, err
	}
	var check struct {
		Bandwidth *Report `json:"bandwidth"`
	}
	if err := document.DecodeJSON(path, data, &check); err != nil {
		return nil, err
	} else if check.Bandwidth != nil {
		b.report = *check.Bandwidth
	}
	switch {
	case len(b.report.Cards) > 0:
	case b.report.Machine == nil || len(b.report.Machine.GPUs) == 0:
		return nil, document.Errorf(path, 1, "there are no measured cards: a baseline is the JSON report of gpuci bench or gpuci check")
	case b.report.Verdict != Healthy:
		return nil, document.Errorf(path, document.LineOf(data, "verdict"), "the verdict is %q: save a baseline when the machine is healthy", b.report.Verdict)
	}
	for i, card := range b.report.Cards {
		if err := validate(card); err != nil {
			return nil, document.Errorf(path, document.LineOf(data, "cards"), "entry %d of \"cards\" %w", i+1, err)
		}
	}
	if i := slices.IndexFunc(b.report.Links, func(l *Link) bool { return l == nil || (l.Error == "" && l.Rate.Median <= 0) }); i >= 0 {
		return nil, document.Errorf(path, document.LineOf(data, "links"), "entry %d of \"links\" has no positive gb_s.median", i+1)
	}
	return b, nil
}

func validate(card *Card) error {
	switch {
	case card == nil || card.Name == "":
		return errors.New("has no name")
	case slices.ContainsFunc(card.All(), func(m *Measurement) bool { return m == nil || m.Rate.Median <= 0 }):
		return errors.New("has a measurement with no positive gb_s.median")
	}
	return nil
}

// CheckModel returns an error if the baseline has figures, but no sound ones for the card's model.
func (b *Baseline) CheckModel(card *Card) error {
	if b == nil || len(b.report.Cards) == 0 || len(medianRates(b.cardsLike(card.Properties))) > 0 {
		return nil
	}
	var models []string
	for _, saved := range b.report.Cards {
		if saved.sameModel(card.Properties) {
			return document.Errorf(b.path, 0, "the baseline has no sound figures for %s: its verdict there is %s", card, saved.Verdict)
		}
		models = append(models, fmt.Sprintf("%s with %d multiprocessors", phrase.Printable(saved.Name), saved.Multiprocessors))
	}
	slices.Sort(models)
	return document.Errorf(b.path, 0, "the baseline is of another card model (%s) than %s with %d",
		strings.Join(slices.Compact(models), "; "), card, card.Multiprocessors)
}

// cardsLike returns the baseline's cards of a model, without those that were busy or faulty. It keeps
// an inconclusive card, because every first run is inconclusive where the driver gives no rated peak.
func (b *Baseline) cardsLike(model Properties) []*Card {
	if b == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(b.report.Cards), func(saved *Card) bool {
		return !saved.sameModel(model) || saved.Busy || saved.Verdict.severity() > Inconclusive.severity()
	})
}

// rateOf returns the saved rate between the same ends, or 0.
func (b *Baseline) rateOf(link *Link) float64 {
	if b == nil {
		return 0
	}
	for _, saved := range b.report.Links {
		same := saved.From == link.From && saved.To == link.To
		reversed := link.BothWays && saved.From == link.To && saved.To == link.From
		if (same || reversed) && saved.BothWays == link.BothWays && saved.Size == link.Size && saved.Error == "" {
			return saved.Rate.Median
		}
	}
	return 0
}
