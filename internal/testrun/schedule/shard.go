package schedule

import (
	"cmp"
	"slices"
)

// Cost is the work in a group of tests that must stay together. It owes nothing to a machine, so
// every shard of a run works out the same division.
type Cost struct {
	Seconds     float64
	CardSeconds float64 // Seconds, times the fraction or number of cards held.
}

// Shard divides the groups among count shards, so that both kinds of work come out about even. It
// returns each group's shard, from 0. No shard is empty unless there are too few groups.
func Shard(costs []Cost, count int) []int {
	var total Cost
	order := make([]int, len(costs))
	for i, cost := range costs {
		total, order[i] = total.Plus(cost), i
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(costs[b].weight(total), costs[a].weight(total)) })
	loads := make([]Cost, min(count, len(costs)))
	shards := make([]int, len(costs))
	for place, group := range order {
		chosen := place
		if place >= len(loads) {
			chosen = lightest(loads, costs[group], total)
		}
		shards[group], loads[chosen] = chosen, loads[chosen].Plus(costs[group])
	}
	return shards
}

// lightest returns the shard whose weight would grow least.
func lightest(loads []Cost, added, total Cost) int {
	growth := func(load Cost) float64 { return load.Plus(added).weight(total) - load.weight(total) }
	best := 0
	for shard, load := range loads {
		if growth(load) < growth(loads[best]) {
			best = shard
		}
	}
	return best
}

// Plus returns the sum of two costs.
func (c Cost) Plus(o Cost) Cost { return Cost{c.Seconds + o.Seconds, c.CardSeconds + o.CardSeconds} }

// weight is the sum of the squared parts of the total, which is least when both are spread evenly.
func (c Cost) weight(total Cost) float64 {
	time, cards := c.Seconds/max(total.Seconds, leastSeconds), c.CardSeconds/max(total.CardSeconds, leastSeconds)
	// The conversions forbid fused multiplication, whose rounding differs between processors.
	return float64(time*time) + float64(cards*cards)
}
