package cache

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/gpuci/gpuci/internal/document"
	"github.com/gpuci/gpuci/internal/gpu/inventory"
	"github.com/gpuci/gpuci/internal/testrun/profile"
)

// Exported is a cache as a profile.
type Exported struct {
	Profile *profile.Profile
	// Model is the card model that the profile is for, and OtherModels are those that the cache also has.
	Model       string
	OtherModels []string
}

// Export returns the cache as a profile for one card model. With "" that is the model which most
// tests were measured on; otherwise it is the one whose name holds that text. A test that never ran
// on it gets the figures of the nearest model.
func (c *Cache) Export(model string) (*Exported, error) {
	if !c.store.exists() {
		return nil, document.Errorf(c.store.dir, 0, "there is no cache here: run gpuci test first, or name the folder with --cache")
	}
	entries, votes := map[string]*entry{}, map[string]int{}
	cards := map[string]inventory.Card{}
	for index := range bucketCount {
		b := c.store.read(index)
		for name := range b.lines {
			entries[name] = b.whole(name)
			for _, f := range entries[name].Models {
				if f.Card != "" {
					label := fmt.Sprintf("%s (%d GiB)", f.Card, (f.CardMemoryMiB+1023)/1024)
					votes[label]++
					cards[label] = inventory.Card{Name: f.Card, CapacityMiB: max(f.CardMemoryMiB, cards[label].CapacityMiB)}
				}
			}
		}
		c.noticeDamage(b.damage)
	}
	labels := slices.SortedFunc(maps.Keys(votes), func(a, b string) int { return cmp.Or(votes[b]-votes[a], cmp.Compare(a, b)) })
	chosen, err := chooseModel(labels, model)
	if err != nil {
		return nil, &document.Error{Path: c.store.dir, Err: err}
	}
	exported := &Exported{Profile: profile.New(), Model: labels[chosen], OtherModels: slices.Delete(slices.Clone(labels), chosen, chosen+1)}
	for name, e := range entries {
		if test, ok := e.export(cards[exported.Model]); ok {
			exported.Profile.Tests[name] = test
		}
	}
	return exported, nil
}

func chooseModel(labels []string, text string) (int, error) {
	if len(labels) == 0 {
		return 0, errors.New("the cache holds no measurements from a GPU")
	}
	var matches []int
	for i, label := range labels {
		if text == "" || strings.EqualFold(label, text) {
			return i, nil
		}
		if strings.Contains(strings.ToLower(label), strings.ToLower(text)) {
			matches = append(matches, i)
		}
	}
	if len(matches) != 1 {
		return 0, fmt.Errorf("%q must match exactly one of the cache's card models: %s", text, strings.Join(labels, ", "))
	}
	return matches[0], nil
}

// export puts what only the cache knows of a test into a profile's terms.
func (e *entry) export(card inventory.Card) (test profile.Test, ok bool) {
	f, _ := choose(e.Models, []inventory.Card{card})
	if f == nil {
		index := slices.IndexFunc(e.Models, func(f figures) bool { return f.isFor(card) })
		if index < 0 {
			return test, false
		}
		f = &e.Models[index]
	}
	test = f.Test
	switch {
	case e.Confirmations >= confirmationsToIsolate:
		test.Failure = "it passes only alone"
	case f.Skip != nil:
		test.PeakMiB, test.CardsMiB, test.Shards, test.Unknown = nil, nil, nil, "it skipped itself"
	case f.NeedsAll:
		test.MinGPUs = max(test.MinGPUs, f.SeenCards)
	case len(test.CardsMiB) > test.GPUs:
		test.MinGPUs = max(test.MinGPUs, len(test.CardsMiB))
	}
	test.GPUs = max(test.GPUs, test.MinGPUs)
	return test, true
}
