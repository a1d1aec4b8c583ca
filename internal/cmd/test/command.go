// Package test holds the flags and wiring of `gpuci test`, which runs a suite with the rules that it
// has learnt, and learns from the run.
package test

import (
	"cmp"
	"context"
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	runnercmd "github.com/gpuci/gpuci/internal/cmd/runner"
	"github.com/gpuci/gpuci/internal/exit"
	"github.com/gpuci/gpuci/internal/testrun/cache"
	"github.com/gpuci/gpuci/internal/testrun/execute"
	"github.com/gpuci/gpuci/internal/testrun/runner"
)

// driverVariable says which driver a machine must have. Bazel's launcher reads it too.
const driverVariable = "GPUCI_DRIVER"

// invocation is one use of the command, with its flags checked.
type invocation struct {
	*runner.Session
	command *cobra.Command
	args    []string // Those after "--".
}

type testFlags struct {
	shared                    runnercmd.Flags
	learning                  runner.Learning
	rerunFailed, measureAlone bool
	pytest                    pytestFlags
	bazel                     bazelFlags
}

// NewCommand returns the command.
func NewCommand() *cobra.Command {
	var f testFlags
	command := &cobra.Command{
		Use:   "test (--ctest DIR | --pytest PATH | --commands FILE | --bazel PATTERN) [flags] [-- ARGUMENTS]",
		Short: "Run a test suite on shared GPUs, and learn what each test needs",
		Long: `Run a test suite on shared GPUs, and learn what each test needs.

There is nothing to set up. New tests run together while the cards have room, and are measured.
Later runs pack the tests by those measurements, which are kept in ` + cache.DefaultDir + `. A test that
fails, times out or newly skips while sharing runs once more alone, and that verdict stands.

Logs, JUnit XML, JSON and an HTML timeline go to ` + runner.DefaultOutputDir + `, after Ctrl-C too. A machine with no
NVIDIA hardware runs the suite in parallel without a GPU, unless ` + driverVariable + ` is "real".

Exit status: 0 all well, 1 tests failed, 2 bad usage or no tests, 3 interrupted or a machine fault.`,
		Example: `  gpuci test --ctest build
  gpuci test --pytest tests -- -m "not slow"
  gpuci test --commands tests.txt --shard 1/4 --profile gpu_profile.json
  gpuci test --bazel //...`,
		DisableFlagsInUseLine: true,
		Args:                  runnercmd.OnlyAfterDashes,
		RunE: func(command *cobra.Command, args []string) error {
			session, err := f.session(command, args)
			if err != nil {
				return err
			}
			return f.run(command.Context(), &invocation{session, command, args})
		},
	}
	f.register(command.Flags())
	return command
}

func (f *testFlags) register(flags *pflag.FlagSet) {
	f.shared.Register(flags, true)
	flags.Lookup("jobs").Usage = "run at most `N` tests at once (default 4 for each CPU, at least 16, or 32 with Bazel; with pytest, a worker for each CPU, at least 4)"
	flags.BoolVar(&f.rerunFailed, "rerun-failed", false, "run only the tests that failed in their latest run, or all if none did")
	flags.StringVar(&f.learning.CacheDir, "cache", "", "keep what is learnt in `DIR` (default $"+cache.Variable+", or "+cache.DefaultDir+")")
	flags.StringVar(&f.learning.Profile, "profile", "", "start from the measurements in `FILE`, which is only read")
	flags.StringVar(&f.learning.OverridesFile, "overrides", "", "overrule what was learnt of the tests that `FILE` names")
	flags.BoolVar(&f.measureAlone, "measure-alone", false, "give each new test all the cards to itself: slower, but more exact")
	f.pytest.register(flags)
	f.bazel.register(flags)
}

func (f *testFlags) session(command *cobra.Command, args []string) (*runner.Session, error) {
	s, err := f.shared.Session(command, args)
	if err != nil {
		return nil, err
	}
	for _, name := range []string{"cache", "profile", "overrides"} {
		if flag := command.Flags().Lookup(name); flag.Changed && flag.Value.String() == "" {
			return nil, exit.Usagef("--%s is empty: give a path, or leave the flag out", name)
		}
	}
	if f.learning.RequireGPU, err = requiresGPU(os.Getenv(driverVariable)); err != nil {
		return nil, exit.With(exit.Usage, err)
	}
	f.learning.CacheDir = cmp.Or(f.learning.CacheDir, os.Getenv(cache.Variable), cache.DefaultDir)
	s.Learning, s.RerunFailed, s.Options.ShareUnmeasured = &f.learning, f.rerunFailed, !f.measureAlone
	s.Execute.DeviceIDs = cmp.Or(s.Execute.DeviceIDs, execute.ByIndex)
	return s, nil
}

func requiresGPU(driver string) (bool, error) {
	switch driver {
	case "", "auto", "simulated":
		return false, nil
	case "real":
		return true, nil
	}
	return false, fmt.Errorf("%s is %q; it must be auto, real or simulated", driverVariable, driver)
}

func (f *testFlags) run(ctx context.Context, in *invocation) error {
	switch {
	case f.bazel.given() == in.Source.Given() && !f.pytest.given(in):
		return exit.Usagef("give exactly one of --ctest DIR, --pytest PATH, --commands FILE and --bazel PATTERN")
	case f.bazel.given():
		return f.bazel.run(ctx, in)
	case f.pytest.given(in):
		return f.pytest.run(ctx, in)
	}
	return in.Run(ctx)
}
