package rules

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/gpuci/gpuci/internal/size"
)

// BudgetOn returns a shared test's budget on the card that it sees at a position, counted from 0.
func (r Rule) BudgetOn(position int) int64 {
	if r.Group == Shared && position < len(r.CardsMiB) {
		return r.CardsMiB[position]
	}
	return r.MemoryMiB
}

// ForShard returns the rule of one of a test's shards, counted from 1. If the test is now split in
// another way than when it was measured, every shard gets the rule of the whole test.
func (r Rule) ForShard(shard, total int) Rule {
	if total == len(r.Shards) && shard >= 1 && shard <= total {
		return r.Shards[shard-1]
	}
	r.Shards = nil
	return r
}

func (r Rule) checkCards() error {
	if len(r.CardsMiB) > 0 && (r.Group != Shared || len(r.CardsMiB) != r.GPUs) {
		return errors.New("cards_mib must hold one budget for each of a shared test's gpus")
	}
	for _, mib := range r.CardsMiB {
		if mib < 1 || mib > r.MemoryMiB {
			return fmt.Errorf("cards_mib holds %d: each budget must be from 1 to memory_mib", mib)
		}
	}
	return nil
}

func (r Rule) checkShards() error {
	for i, shard := range r.Shards {
		if err := shard.Check(); err != nil {
			return fmt.Errorf("shard %d: %w", i+1, err)
		}
	}
	return nil
}

// FormatCardsMiB spells a budget for each card as GPUCI_CARD_MEMORY does: "9600MiB,672MiB".
func FormatCardsMiB(budgets []int64) string {
	items := make([]string, len(budgets))
	for i, mib := range budgets {
		items[i] = fmt.Sprintf("%dMiB", mib)
	}
	return strings.Join(items, ",")
}

// ParseCardsMiB is the reverse of FormatCardsMiB. It takes any unit.
func ParseCardsMiB(text string) ([]int64, error) {
	var budgets []int64
	for item := range strings.SplitSeq(text, ",") {
		mib, err := size.ParseMiB(item)
		if err != nil {
			return nil, err
		}
		if mib < 1 || mib > MaxMemoryMiB {
			return nil, fmt.Errorf("%q is not a budget for a card", item)
		}
		budgets = append(budgets, mib)
	}
	return budgets, nil
}

// FormatShards spells the shards' rules as GPUCI_SHARD_RULES does: GROUP:CARDS:MIB for each shard,
// between commas. A budget for each card is written 9600+672.
func FormatShards(shards []Rule) string {
	items := make([]string, len(shards))
	for i, shard := range shards {
		budgets := []string{strconv.FormatInt(shard.BudgetOn(0), 10)}
		for position := 1; position < len(shard.CardsMiB); position++ {
			budgets = append(budgets, strconv.FormatInt(shard.CardsMiB[position], 10))
		}
		items[i] = fmt.Sprintf("%s:%d:%s", shard.Group, shard.GPUs, strings.Join(budgets, "+"))
	}
	return strings.Join(items, ",")
}

// ParseShards is the reverse of FormatShards.
func ParseShards(text string) ([]Rule, error) {
	var shards []Rule
	for item := range strings.SplitSeq(text, ",") {
		shard, err := parseShard(strings.TrimSpace(item))
		if err != nil {
			return nil, fmt.Errorf("%q is not a shard's rule, such as shared:1:512: %w", item, err)
		}
		shards = append(shards, shard)
	}
	return shards, nil
}

func parseShard(text string) (rule Rule, err error) {
	fields := strings.Split(text, ":")
	if len(fields) != 3 {
		return rule, errors.New("it needs three parts")
	}
	rule.Group = Group(fields[0])
	if rule.GPUs, err = strconv.Atoi(fields[1]); err != nil {
		return rule, errors.New("its cards are not a number")
	}
	for budget := range strings.SplitSeq(fields[2], "+") {
		mib, err := strconv.ParseInt(budget, 10, 64)
		if err != nil || mib < 0 {
			return rule, errors.New("its budget is not a number")
		}
		rule.MemoryMiB, rule.CardsMiB = max(rule.MemoryMiB, mib), append(rule.CardsMiB, mib)
	}
	if len(rule.CardsMiB) == 1 {
		rule.CardsMiB = nil
	}
	return rule, rule.Check()
}
