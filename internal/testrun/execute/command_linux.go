package execute

import (
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/gpuci/gpuci/internal/gpu"
	"github.com/gpuci/gpuci/internal/process"
	"github.com/gpuci/gpuci/internal/testrun/ledger"
	"github.com/gpuci/gpuci/internal/testrun/record"
)

// What a test is told.
const (
	NameVariable    = "GPUCI_TEST_NAME"
	groupVariable   = "GPUCI_TEST_GROUP"
	attemptVariable = "GPUCI_TEST_ATTEMPT"
	budgetVariable  = "GPUCI_BUDGET_MIB"
)

// AllocatorSettings stop JAX, TensorFlow and Paddle from taking most of a card at their start. Every
// test gets them, also while it is profiled, unless the user has set them.
var AllocatorSettings = []string{
	"XLA_PYTHON_CLIENT_PREALLOCATE=false",
	"TF_FORCE_GPU_ALLOW_GROWTH=true",
	"FLAGS_allocator_strategy=auto_growth",
}

// command returns the test's command as this attempt runs it. Only a test that might be retried has
// its output scanned; any other writes straight to the caller's files.
func (r *run) command(rec *record.Record) (process.Command, *scan) {
	command := r.test.Command
	command.Env = r.environment(rec)
	if r.lease != nil {
		command.Inherit = r.lease.File()
	}
	s := newScan(r.host.options.OOMMessages)
	if rec.Group == record.Shared && !r.host.options.NoRetry {
		same := process.SameWriter(command.Stdout, command.Stderr)
		command.Stdout, command.Stderr = s.through(command.Stdout), s.through(command.Stderr)
		if same {
			command.Stderr = command.Stdout
		}
	}
	return command, s
}

func (r *run) environment(rec *record.Record) []string {
	own := r.test.Command.Env
	if own == nil {
		own = os.Environ()
	}
	// Of two settings the later wins.
	env := slices.Concat(AllocatorSettings, own, []string{
		NameVariable + "=" + strings.ReplaceAll(r.test.Name, "\x00", ""),
		groupVariable + "=" + string(rec.Group),
		attemptVariable + "=" + strconv.Itoa(rec.Attempt),
	})
	if r.host.options.StateDir != "" {
		env = append(env, ledger.FolderVariable+"="+r.host.ledger.Path())
	}
	if r.lease == nil {
		if r.host.options.HideGPU {
			env = append(env, gpu.MaskVariable+"=")
		}
		return env
	}
	cards, budget := r.cards(), rec.BudgetMiB
	if budget == 0 {
		budget = smallestCapacity(cards)
	}
	if budget > 0 {
		env = append(env, budgetVariable+"="+strconv.FormatInt(budget, 10))
	}
	return append(env, gpu.MaskVariable+"="+gpu.Mask(cards), ledger.LeaseVariable+"="+r.lease.ID())
}

func smallestCapacity(cards []*gpu.Device) int64 {
	smallest := cards[0].CapacityMiB
	for _, card := range cards {
		smallest = min(smallest, card.CapacityMiB)
	}
	return smallest
}
