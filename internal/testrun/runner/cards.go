package runner

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/gpuci/gpuci/internal/gpu"
	"github.com/gpuci/gpuci/internal/size"
	"github.com/gpuci/gpuci/internal/testrun/execute"
	"github.com/gpuci/gpuci/internal/testrun/report"
	"github.com/gpuci/gpuci/internal/testrun/rules"
	"github.com/gpuci/gpuci/internal/testrun/schedule"
)

// residentPart is the most of a card that a stranger may hold and be taken for a resident, such as a
// display server, which the plan leaves room for. A larger one is expected to leave.
const residentPart = 10

// cardSet is the same cards as the driver, the report and the plan know them.
type cardSet struct {
	real      []*gpu.Device // Empty for imagined cards.
	described []report.Card
	planned   []schedule.Card
}

// cardsFor returns the job's cards. A suite that needs none runs without a driver.
func (o *Options) cardsFor(ctx context.Context, host *execute.Host, needs []rules.Rule) (cardSet, error) {
	none := cardSet{described: []report.Card{}}
	if o.unmanaged {
		return none, nil
	}
	cards, err := jobCards(host)
	switch {
	case !slices.ContainsFunc(needs, func(rule rules.Rule) bool { return rule.Group != rules.CPU }):
		if err != nil {
			return none, nil
		}
		return cards, nil
	case err != nil:
		return none, err
	}
	survey, err := host.Survey(ctx)
	if err != nil {
		return none, err
	}
	for i, card := range cards.real {
		if foreign := survey.ForeignMiB[card.UUID]; foreign <= card.CapacityMiB/residentPart {
			cards.planned[i].MemoryMiB -= foreign
		}
	}
	return cards, nil
}

func jobCards(host *execute.Host) (set cardSet, err error) {
	if set.real, err = host.Cards(); err == nil && len(set.real) == 0 {
		err = errors.New("the job has no GPU: the driver reports none, or CUDA_VISIBLE_DEVICES hides them all")
	}
	for _, card := range set.real {
		set.described = append(set.described, report.Card{Index: card.Index, Name: card.Name, UUID: card.UUID, CapacityMiB: card.CapacityMiB})
		set.planned = append(set.planned, schedule.Card{MemoryMiB: card.CapacityMiB, Alone: !host.Shareable(card)})
	}
	return set, err
}

// CardSizes lists the memory of imagined cards, in MiB. It is a pflag.Value.
type CardSizes []int64

// Set adds the cards of a list such as "2x16GiB,40GiB".
func (c *CardSizes) Set(text string) error {
	for item := range strings.SplitSeq(text, ",") {
		count := 1
		if times, rest, found := strings.Cut(strings.NewReplacer("X", "x", "×", "x").Replace(item), "x"); found {
			count, _ = strconv.Atoi(strings.TrimSpace(times))
			item = rest
		}
		mib, err := size.ParseMiB(item)
		switch {
		case err != nil:
			return err
		case mib == 0 || mib > rules.MaxMemoryMiB:
			return fmt.Errorf("no card has %s of memory", strings.TrimSpace(item))
		case count < 1 || count > rules.MaxGPUs-len(*c):
			return fmt.Errorf("write from 1 to %d cards, such as 2x16GiB", rules.MaxGPUs)
		}
		*c = append(*c, slices.Repeat([]int64{mib}, count)...)
	}
	return nil
}

func (c *CardSizes) String() string {
	var items []string
	for _, mib := range *c {
		items = append(items, size.FormatMiB(mib))
	}
	return strings.Join(items, ",")
}

// Type names the value in help.
func (c *CardSizes) Type() string { return "SIZES" }

func (c *CardSizes) imagine() (set cardSet) {
	for i, mib := range *c {
		set.described = append(set.described, report.Card{Index: i, CapacityMiB: mib})
		set.planned = append(set.planned, schedule.Card{MemoryMiB: mib})
	}
	return set
}
