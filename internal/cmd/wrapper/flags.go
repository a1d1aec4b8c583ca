// Package wrapper is the command line of gpuci-wrapper. It is a package because the profiler also
// serves as Bazel's --run_under, and must then behave in the same way.
package wrapper

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/pflag"

	"github.com/gpuci/gpuci/internal/testrun/execute"
)

const usage = `Runs a test on a GPU that has room for it, and measures it.

Usage:
  gpuci-wrapper [flags] -- COMMAND...
  gpuci-wrapper --status [--json] | --doctor | --bazelrc

With no group, budget or rule, the test gets all the job's cards to itself.
The exit status is the test's own; 125 is a failure of the wrapper, 126 a
command that cannot be run, and 127 one that is not found.

Examples:
  gpuci-wrapper --memory 2GiB -- pytest tests/test_conv.py
  gpuci-wrapper --group exclusive --gpus 2 -- ./nccl_test
  gpuci-wrapper --rules gpu_rules.json --name conv -- ./conv_test
  bazel test //... --nozip_undeclared_test_outputs \
      --run_under='/opt/gpuci/bin/gpuci-wrapper --rules /ci/gpu_rules.json --'

Flags:
%s
GPUCI_STATE_DIR names the ledger's folder (default /dev/shm/gpuci; on Windows, C:\ProgramData\gpuci).
GPUCI_DISABLE=1 turns gpuci off: the command runs as if it were not wrapped.
`

// flags is the command line. The parts of the need stay text until they are weighed against the
// environment's.
type flags struct {
	need                 needText
	rules, name, records string
	maxWait, deviceIDs   string
	oomMessages          []string

	noRetry, confirm, hideGPU, fewerGPUs, settle bool

	help, version, status, json, doctor, bazelrc bool

	command []string
	set     *pflag.FlagSet
}

func parseFlags(args []string) (*flags, error) {
	f := &flags{set: pflag.NewFlagSet("gpuci-wrapper", pflag.ContinueOnError)}
	s := f.set
	s.SetInterspersed(false)
	s.SetOutput(io.Discard)
	s.SortFlags = false
	s.StringVar(&f.need.group, "group", "", "the test's `GROUP`: cpu, shared or exclusive (GPUCI_GROUP)")
	s.StringVar(&f.need.memory, "memory", "", "budget on each card, a `SIZE` such as 2GiB; implies shared (GPUCI_MEMORY)")
	s.StringVar(&f.need.cardMemory, "card-memory", "", "a budget for each card, `SIZES` such as 9GiB,512MiB; implies shared (GPUCI_CARD_MEMORY)")
	s.StringVar(&f.need.gpus, "gpus", "", "number of cards, `N` or all; 1 if a group or budget is given (GPUCI_GPUS)")
	s.StringVar(&f.need.seconds, "seconds", "", "expected duration in `SECONDS`: a short test may go ahead of a waiting one (GPUCI_SECONDS)")
	s.StringVar(&f.rules, "rules", "", "JSON rules `FILE` to look the test up in")
	s.StringVar(&f.name, "name", "", "the `TEST`'s name (GPUCI_NAME; default TEST_TARGET, or else the command)")
	s.StringVar(&f.maxWait, "max-wait", "", "give up after waiting for this `DURATION`, such as 10m (GPUCI_MAX_WAIT)")
	s.StringVar(&f.records, "records", "", "write the measurement into `DIR` (GPUCI_RECORD_DIR; default Bazel's undeclared outputs)")
	s.BoolVar(&f.noRetry, "no-retry", false, "never run a test again (GPUCI_NO_RETRY)")
	s.BoolVar(&f.confirm, "confirm", false, "run a test again alone after any failure beside neighbours, whatever it printed (GPUCI_CONFIRM)")
	s.StringVar(&f.deviceIDs, "device-ids", "", "how CUDA_VISIBLE_DEVICES names the test's cards: `index|uuid` (GPUCI_DEVICE_IDS; default uuid)")
	s.StringArrayVar(&f.oomMessages, "oom-message", nil, "more `TEXT` that means out of GPU memory; may be repeated (GPUCI_OOM_MESSAGES)")
	s.BoolVar(&f.hideGPU, "hide-gpu", false, "show a cpu test no card (GPUCI_HIDE_GPU)")
	s.BoolVar(&f.fewerGPUs, "fewer-gpus", false, "run the test even if the job has fewer or smaller cards than it asks for (GPUCI_FEWER_GPUS)")
	s.BoolVar(&f.settle, "settle", false, "wait until earlier work has left the card's utilisation figure (GPUCI_SETTLE)")
	s.BoolVar(&f.status, "status", false, "show each card's holders and waiters")
	s.BoolVar(&f.json, "json", false, "with --status: print JSON")
	s.BoolVar(&f.doctor, "doctor", false, "check the driver, the ledger and known traps")
	s.BoolVar(&f.bazelrc, "bazelrc", false, "print this machine's capacity as .bazelrc lines")
	s.BoolVar(&f.version, "version", false, "print the version")
	s.BoolVarP(&f.help, "help", "h", false, "print this help")
	if err := s.Parse(args); err != nil {
		return nil, err
	}
	f.command = s.Args()
	return f, f.check()
}

func (f *flags) check() error {
	var queries []string
	for _, name := range []string{"status", "doctor", "bazelrc"} {
		if on, _ := f.set.GetBool(name); on {
			queries = append(queries, "--"+name)
		}
	}
	switch {
	case f.help || f.version:
	case len(queries) > 1:
		return fmt.Errorf("%s cannot be combined", strings.Join(queries, " and "))
	case f.json && !f.status:
		return errors.New("--json goes with --status")
	case len(queries) == 1 && len(f.command) > 0:
		return fmt.Errorf("%s takes no command", queries[0])
	case len(queries) == 0 && len(f.command) == 0:
		return errors.New("there is no command to run: put it after --")
	}
	// An unset shell variable must not pass for a choice.
	for _, name := range []string{"group", "memory", "card-memory", "gpus", "rules", "max-wait", "device-ids"} {
		if flag := f.set.Lookup(name); flag.Changed && strings.TrimSpace(flag.Value.String()) == "" {
			return fmt.Errorf("--%s is empty", name)
		}
	}
	return nil
}

func (f *flags) usage() string { return fmt.Sprintf(usage, f.set.FlagUsagesWrapped(100)) }

// options lays the flags over the environment's options.
func (f *flags) options() (execute.Options, error) {
	options, err := execute.OptionsFromEnv()
	if err != nil {
		return options, err
	}
	for name, option := range map[string]*bool{
		"no-retry": &options.NoRetry, "confirm": &options.Confirm,
		"hide-gpu": &options.HideGPU, "fewer-gpus": &options.FewerGPUs, "settle": &options.Settle,
	} {
		if f.set.Changed(name) {
			*option, _ = f.set.GetBool(name)
		}
	}
	options.OOMMessages = append(options.OOMMessages, f.oomMessages...)
	err = errors.Join(
		execute.ParseSetting("--max-wait", f.maxWait, execute.ParseWait, &options.MaxWait),
		execute.ParseSetting("--device-ids", f.deviceIDs, execute.ParseDeviceIDs, &options.DeviceIDs),
	)
	return options, err
}
