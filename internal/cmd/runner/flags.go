package runner

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/gpuci/gpuci/internal/cli"
	"github.com/gpuci/gpuci/internal/exit"
	"github.com/gpuci/gpuci/internal/size"
	"github.com/gpuci/gpuci/internal/testrun/execute"
	"github.com/gpuci/gpuci/internal/testrun/rules"
	"github.com/gpuci/gpuci/internal/testrun/runner"
)

const mostJobs = 1 << 20

// Flags are those that gpuci-runner and `gpuci test` share.
type Flags struct {
	session          runner.Session
	noRetry, hideGPU bool
	maxWait          cli.Duration
	hostMemory       string
	oomMessages      []string
}

// Register defines the flags. confirm is the default of --confirm.
func (f *Flags) Register(flags *pflag.FlagSet, confirm bool) {
	s := &f.session
	flags.SortFlags = false
	s.Source.AddFlags(flags)
	flags.Var(&s.Shard, "shard", "run only part `I/N` of the suite, from 1, balanced by the costs in --rules or --profile")

	flags.StringVar(&s.RulesFile, "rules", "", "take groups, budgets and durations from the JSON rules in `FILE`")
	flags.IntVarP(&s.Options.Jobs, "jobs", "j", 0, "run at most `N` tests at once (default 4 for each CPU, at least 16)")
	flags.Float64Var(&s.Options.CPUs, "cpus", 0, "keep measured CPU use within `N` cores (default this machine's)")
	flags.StringVar(&f.hostMemory, "host-memory", "", "keep measured host memory within `SIZE` (default what is available)")
	flags.IntVar(&s.Options.UnmeasuredGPUs, "gpus", 0, "give a test with no rule `N` cards to itself (default all the cards)")

	flags.BoolVar(&s.Options.Confirm, "confirm", confirm, "run a test again alone if it fails, times out or newly skips while sharing")
	flags.IntVar(&s.Options.ConfirmLimit, "confirm-limit", runner.DefaultConfirmLimit, "stop confirming a kind of failure once `N` have failed alone too")
	flags.IntVar(&s.Options.Retries, "retries", 0, "give a failed test up to `N` more attempts; one that then passes is reported as flaky")
	flags.Var((*repeat)(&s.Options), "repeat", "run each test `N` times, or until it fails; CTest's until-fail:N and until-pass:N work too")
	flags.Var((*cli.Duration)(&s.Options.Timeout), "timeout", "stop a test that sets no limit of its own after `DURATION`, such as 90 or 10m")
	flags.BoolVar(&s.Options.FailFast, "fail-fast", false, "stop at the first failure; fixtures are still cleaned up")
	flags.Var(&f.maxWait, "max-wait", "give up when other jobs keep a test waiting for `DURATION`")
	flags.BoolVar(&f.noRetry, "no-retry", false, "never run a test again alone, even after it ran out of GPU memory")
	flags.StringArrayVar(&f.oomMessages, "oom-message", nil, "also take `TEXT` in a failed test's output as running out of GPU memory")
	flags.BoolVar(&f.hideGPU, "hide-gpu", false, "show no card to tests of the cpu group")

	flags.StringVar(&s.Outputs.Dir, "output-dir", "", "write logs and results to `DIR` (default "+runner.DefaultOutputDir+")")
	flags.StringVar(&s.Outputs.JUnit, "junit", "", "write JUnit XML to `FILE` (default junit.xml in the output folder)")
	flags.StringVar(&s.Outputs.HTML, "html", "", "write the timeline to `FILE` (default report.html in the output folder)")
	flags.BoolVar(&s.JSON, "json", false, "print the results as JSON instead of a summary")

	flags.BoolVar(&s.DryRun, "dry-run", false, "predict the wall time and run nothing; needs no GPU")
	cli.AddCardsFlag(flags, &s.Cards, "with --dry-run, predict for cards of these `SIZES`")
	cli.AddAlias(flags, "cards", "device-memory")
}

// Session checks the flags and the environment, and returns the session that they describe.
// arguments are those after "--".
func (f *Flags) Session(command *cobra.Command, arguments []string) (*runner.Session, error) {
	flags, s := command.Flags(), &f.session
	if err := cmp.Or(f.check(flags), f.readHostMemory(flags), f.readEnvironment(flags)); err != nil {
		return nil, exit.With(exit.Usage, err)
	}
	s.Source.Arguments, s.Stdout, s.Stderr = arguments, command.OutOrStdout(), command.ErrOrStderr()
	return s, nil
}

func (f *Flags) readHostMemory(flags *pflag.FlagSet) error {
	if !flags.Changed("host-memory") {
		return nil
	}
	mib, err := size.ParseMiB(f.hostMemory)
	switch {
	case err != nil:
		return fmt.Errorf("--host-memory: %w", err)
	case mib == 0:
		return errors.New("--host-memory must be more than 0")
	}
	f.session.Options.HostMemoryMiB = mib
	return nil
}

// readEnvironment reads the GPUCI_ variables, and applies the flags that overrule them.
func (f *Flags) readEnvironment(flags *pflag.FlagSet) (err error) {
	s := &f.session
	if s.Execute, err = execute.OptionsFromEnv(); err != nil {
		return err
	}
	if s.Disabled, err = execute.Disabled(); err != nil {
		return err
	}
	if flags.Changed("max-wait") {
		s.Execute.MaxWait = max(time.Duration(f.maxWait), time.Nanosecond) // 0 is not to wait at all.
	}
	s.Execute.NoRetry = s.Execute.NoRetry || f.noRetry
	s.Execute.HideGPU = s.Execute.HideGPU || f.hideGPU
	s.Execute.OOMMessages = append(s.Execute.OOMMessages, f.oomMessages...)
	if !flags.Changed("confirm") {
		s.Options.Confirm = (s.Options.Confirm || s.Execute.Confirm) && !s.Execute.NoRetry
	}
	s.Execute.Confirm = false // The engine confirms, since it alone can keep the run's other tests away.
	return nil
}

func (f *Flags) check(flags *pflag.FlagSet) error {
	s := &f.session
	within := func(flag string, value, least, most float64) error {
		if flags.Changed(flag) && !(value >= least && value <= most) {
			return fmt.Errorf("--%s must be from %v to %d", flag, least, int(most))
		}
		return nil
	}
	switch {
	case flags.Changed("rules") && s.RulesFile == "":
		return errors.New("--rules is empty: name a file, or leave the flag out")
	case len(s.Cards) > 0 && !s.DryRun:
		return errors.New("--cards needs --dry-run; CUDA_VISIBLE_DEVICES chooses the cards of a real run")
	case flags.Changed("confirm") && s.Options.Confirm && f.noRetry:
		return errors.New("--confirm and --no-retry contradict each other")
	}
	return cmp.Or(
		within("jobs", float64(s.Options.Jobs), 1, mostJobs),
		within("cpus", s.Options.CPUs, 0.01, mostJobs),
		within("gpus", float64(s.Options.UnmeasuredGPUs), 1, rules.MaxGPUs),
		within("confirm-limit", float64(s.Options.ConfirmLimit), 1, mostJobs),
		within("retries", float64(s.Options.Retries), 0, mostAttempts),
	)
}
