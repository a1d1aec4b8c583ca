package wrapper

import (
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/gpuci/gpuci/internal/testrun/execute"
	"github.com/gpuci/gpuci/internal/testrun/record"
	"github.com/gpuci/gpuci/internal/testrun/rules"
)

func TestFlagsBeatVariablesBeatRules(t *testing.T) {
	pair := &rules.Rule{Group: record.Shared, MemoryMiB: 512, GPUs: 2}
	all := needText{group: "exclusive", gpus: "all"}
	for name, c := range map[string]struct {
		rule       *rules.Rule
		env, flags needText
		want       execute.Need
	}{
		"nothing":                {nil, needText{}, needText{}, execute.Need{Group: record.Exclusive}},
		"a count":                {nil, needText{}, needText{gpus: "2"}, execute.Need{Group: record.Exclusive, GPUs: 2}},
		"a budget":               {nil, needText{memory: " 1GiB "}, needText{}, execute.Need{Group: record.Shared, MemoryMiB: 1024, GPUs: 1}},
		"a rule":                 {pair, needText{}, needText{}, execute.Need{Group: record.Shared, MemoryMiB: 512, GPUs: 2}},
		"a budget over all":      {nil, all, needText{memory: "1GiB"}, execute.Need{Group: record.Shared, MemoryMiB: 1024, GPUs: 1}},
		"a group over a rule":    {pair, needText{memory: "1GiB"}, needText{group: "exclusive"}, execute.Need{Group: record.Exclusive, MemoryMiB: 1024, GPUs: 2}},
		"a budget for each card": {nil, needText{cardMemory: "1GiB,512MiB"}, needText{}, execute.Need{Group: record.Shared, MemoryMiB: 1024, GPUs: 2, CardsMiB: []int64{1024, 512}}},
		"one budget over those":  {nil, needText{cardMemory: "1GiB,512MiB"}, needText{memory: "2GiB"}, execute.Need{Group: record.Shared, MemoryMiB: 2048, GPUs: 2}},
		"a count over those":     {nil, needText{cardMemory: "1GiB,512MiB"}, needText{gpus: "1"}, execute.Need{Group: record.Shared, MemoryMiB: 1024, GPUs: 1}},
		"a group over cpu":       {&rules.Rule{Group: record.CPU}, needText{}, needText{group: "exclusive"}, execute.Need{Group: record.Exclusive, GPUs: 1}},
	} {
		if got, err := resolveNeed(c.rule, c.env, c.flags); err != nil || !reflect.DeepEqual(got, c.want) {
			t.Errorf("%s: got %+v, %v; want %+v", name, got, err, c.want)
		}
	}
}

func TestContradictionsAreRefused(t *testing.T) {
	for want, env := range map[string]needText{
		"needs a budget":           {group: "shared"},
		"GPUCI_GROUP is exclusive": {group: "exclusive", memory: "1GiB"},
		"not all":                  {memory: "1GiB", gpus: "all"},
		"cannot be zero":           {memory: "0GiB"},
		"GPUCI_SECONDS":            {seconds: "NaN"},
	} {
		if _, err := resolveNeed(nil, env, needText{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %v, want %q", env, err, want)
		}
	}
}

func TestAWaitLeavesTheTestPartOfBazelsTimeout(t *testing.T) {
	b := bazelTest{timeout: 300 * time.Second, start: time.Unix(1000, 0)}
	for expected, want := range map[float64]int64{0: 1270, 40: 1240, 1e30: 1150} {
		if got := b.deadline(expected).Unix(); got != want {
			t.Errorf("a test of %g s waits until %d, want %d", expected, got, want)
		}
	}
}

func TestATimeoutIsBlamedOnTheWaitOnlyIfThereWasOne(t *testing.T) {
	b := bazelTest{timeout: 300 * time.Second, start: time.Unix(1000, 0)}
	for _, c := range []struct {
		waited, ran       int64
		stopped, expected bool
	}{{200, 99, true, true}, {0, 299, true, false}, {200, 10, true, false}, {200, 99, false, false}} {
		last := &record.Record{Start: time.Unix(1000+c.waited, 0), Seconds: float64(c.ran), Interrupted: c.stopped}
		if got := b.starved(last); (got != "") != c.expected {
			t.Errorf("%+v: %q", c, got)
		}
	}
}
