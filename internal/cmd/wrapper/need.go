package wrapper

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/gpuci/gpuci/internal/size"
	"github.com/gpuci/gpuci/internal/testrun/execute"
	"github.com/gpuci/gpuci/internal/testrun/record"
	"github.com/gpuci/gpuci/internal/testrun/rules"
)

// needText is what the flags or the environment say of a test; a part that they leave out is empty.
type needText struct {
	group, memory, cardMemory, gpus, seconds string
}

var (
	flagNames     = needText{"--group", "--memory", "--card-memory", "--gpus", "--seconds"}
	variableNames = needText{"GPUCI_GROUP", "GPUCI_MEMORY", "GPUCI_CARD_MEMORY", "GPUCI_GPUS", "GPUCI_SECONDS"}
)

const shardsVariable = "GPUCI_SHARD_RULES"

func needFromEnv() needText {
	n := variableNames
	return needText{os.Getenv(n.group), os.Getenv(n.memory), os.Getenv(n.cardMemory), os.Getenv(n.gpus), os.Getenv(n.seconds)}
}

// draft is a need while its sources are laid over each other.
type draft struct {
	execute.Need
	counted bool // GPUs was given, perhaps as all
}

// resolveNeed lays the environment over the rule, if there is one, and the flags over both.
func resolveNeed(rule *rules.Rule, env, flags needText) (execute.Need, error) {
	var w draft
	if rule != nil {
		w.Need, w.counted = *rule, rule.Group != record.CPU
	}
	if err := cmp.Or(w.apply(env, variableNames), w.apply(flags, flagNames)); err != nil {
		return w.Need, err
	}
	switch {
	case w.Group == "":
		w.Group = record.Exclusive
	case w.Group == record.Shared && w.MemoryMiB == 0:
		return w.Need, errors.New("a shared test needs a budget: give --memory or GPUCI_MEMORY")
	case w.Group == record.Shared && w.counted && w.GPUs == rules.AllGPUs:
		return w.Need, errors.New("a shared test needs a number of cards, not all: give --gpus or GPUCI_GPUS")
	case !w.counted:
		w.GPUs = 1
	}
	if w.Group != record.Shared || len(w.CardsMiB) != w.GPUs {
		w.CardsMiB = nil // They were meant for another group or number of cards.
	}
	return w.Need, nil
}

func (w *draft) apply(text, names needText) error {
	var group record.Group
	var memory int64
	var budgets []int64
	if err := errors.Join(
		execute.ParseSetting(names.group, text.group, record.ParseGroup, &group),
		execute.ParseSetting(names.memory, text.memory, parseBudget, &memory),
		execute.ParseSetting(names.cardMemory, text.cardMemory, rules.ParseCardsMiB, &budgets),
		execute.ParseSetting(names.seconds, text.seconds, parseSeconds, &w.Seconds),
	); err != nil {
		return err
	}
	if len(budgets) > 0 {
		// Generated rules give both, for older wrappers. If they differ, somebody has changed the budget by hand.
		if memory == 0 {
			memory, names.memory = slices.Max(budgets), names.cardMemory
		}
		w.GPUs, w.counted = len(budgets), true
		if memory != slices.Max(budgets) {
			budgets = nil
		}
	}
	if memory > 0 {
		if group != "" && group != record.Shared {
			return fmt.Errorf("%s is a budget for a shared test, but %s is %s", names.memory, names.group, group)
		}
		group, w.MemoryMiB, w.CardsMiB = record.Shared, memory, budgets
	}
	if group == record.Shared && w.GPUs == rules.AllGPUs {
		w.counted = false // "All" was said of an exclusive test.
	}
	w.Group = cmp.Or(group, w.Group)
	if strings.TrimSpace(text.gpus) == "" || w.Group == record.CPU && text.gpus == "0" {
		return nil
	}
	w.counted = true
	return execute.ParseSetting(names.gpus, text.gpus, parseCount, &w.GPUs)
}

func parseBudget(text string) (int64, error) {
	mib, err := size.ParseMiB(text)
	if err == nil && mib == 0 {
		err = errors.New("a budget cannot be zero: a test that needs no GPU belongs in the cpu group")
	}
	return mib, err
}

func parseCount(text string) (int, error) {
	if text == "all" {
		return rules.AllGPUs, nil
	}
	count, err := strconv.Atoi(text)
	if err != nil || count < 1 {
		return 0, fmt.Errorf("%q is not a number of cards from 1 up, or all", text)
	}
	return count, nil
}

func parseSeconds(text string) (float64, error) {
	seconds, err := strconv.ParseFloat(text, 64)
	if err != nil || seconds < 0 || math.IsNaN(seconds) || math.IsInf(seconds, 0) {
		return 0, fmt.Errorf("%q is not a number of seconds", text)
	}
	return seconds, nil
}
