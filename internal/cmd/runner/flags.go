package runner

import (
	"errors"
	"strconv"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/gpuci/gpuci/internal/exit"
	"github.com/gpuci/gpuci/internal/size"
	"github.com/gpuci/gpuci/internal/testrun/execute"
	"github.com/gpuci/gpuci/internal/testrun/rules"
	"github.com/gpuci/gpuci/internal/testrun/runner"
)

const mostJobs = 1 << 20

type runFlags struct {
	runner.Session
	dryRun, noRetry, hideGPU bool
	maxWait                  limit
	hostMemory               string
	oomMessages              []string
}

func (f *runFlags) register(flags *pflag.FlagSet) {
	flags.SortFlags = false
	f.Source.AddFlags(flags)
	flags.Var(&f.Shard, "shard", "run only part `I/N` of the suite, from 1, balanced by measured cost")

	flags.StringVar(&f.RulesFile, "rules", "", "take groups, budgets and durations from `FILE`, made by gpuci-ruler --format json")
	flags.IntVarP(&f.Options.Jobs, "jobs", "j", 0, "run at most `N` tests at once (default 4 for each CPU, at least 16)")
	flags.Float64Var(&f.Options.CPUs, "cpus", 0, "keep measured CPU use within `N` cores (default this machine's)")
	flags.StringVar(&f.hostMemory, "host-memory", "", "keep measured host memory within `SIZE` (default what is available)")
	flags.IntVar(&f.Options.UnmeasuredGPUs, "gpus", 0, "give a test with no rule `N` cards (default all)")

	flags.Var((*limit)(&f.Options.Timeout), "timeout", "stop a test that sets no limit of its own after `DURATION`, such as 90 or 10m")
	flags.BoolVar(&f.Options.FailFast, "fail-fast", false, "stop at the first failure; fixtures are still cleaned up")
	flags.Var(&f.maxWait, "max-wait", "give up when other jobs keep a test waiting for `DURATION`")
	flags.BoolVar(&f.noRetry, "no-retry", false, "never run a test again alone after it ran out of GPU memory")
	flags.StringArrayVar(&f.oomMessages, "oom-message", nil, "also take `TEXT` in a failed test's output as running out of GPU memory")
	flags.BoolVar(&f.hideGPU, "hide-gpu", false, "show no card to tests of the cpu group")

	flags.StringVar(&f.Outputs.Dir, "output-dir", "", "write logs and results to `DIR` (default "+runner.DefaultOutputDir+")")
	flags.StringVar(&f.Outputs.JUnit, "junit", "", "write JUnit XML to `FILE` (default junit.xml in the output folder)")
	flags.StringVar(&f.Outputs.HTML, "html", "", "write the timeline to `FILE` (default report.html in the output folder)")
	flags.StringVar(&f.Outputs.Profile, "profile", "", "add the run's measurements to the profile `FILE`")
	flags.BoolVar(&f.JSON, "json", false, "print the results as JSON instead of a summary")

	flags.BoolVar(&f.dryRun, "dry-run", false, "predict the wall time and run nothing; needs no GPU")
	flags.Var(&f.Cards, "device-memory", "with --dry-run, predict for cards of these `SIZES`, such as 16GiB or 2x16GiB,40GiB")
}

func (f *runFlags) session(command *cobra.Command, pytestArguments []string) (_ *runner.Session, err error) {
	if err := f.check(command.Flags()); err != nil {
		return nil, exit.With(exit.Usage, err)
	}
	if command.Flags().Changed("host-memory") {
		if f.Options.HostMemoryMiB, err = size.ParseMiB(f.hostMemory); err != nil {
			return nil, exit.Usagef("--host-memory: %w", err)
		} else if f.Options.HostMemoryMiB == 0 {
			return nil, exit.Usagef("--host-memory must be more than 0")
		}
	}
	if f.Execute, err = execute.OptionsFromEnv(); err != nil {
		return nil, exit.With(exit.Usage, err)
	}
	if f.Disabled, err = execute.Disabled(); err != nil {
		return nil, exit.With(exit.Usage, err)
	}
	if command.Flags().Changed("max-wait") {
		f.Execute.MaxWait = max(time.Duration(f.maxWait), time.Nanosecond) // 0 is not to wait at all.
	}
	f.Execute.NoRetry = f.Execute.NoRetry || f.noRetry
	f.Execute.HideGPU = f.Execute.HideGPU || f.hideGPU
	f.Execute.OOMMessages = append(f.Execute.OOMMessages, f.oomMessages...)
	f.Source.Arguments, f.Stdout, f.Stderr = pytestArguments, command.OutOrStdout(), command.ErrOrStderr()
	return &f.Session, nil
}

func (f *runFlags) check(flags *pflag.FlagSet) error {
	switch o := &f.Options; {
	case flags.Changed("jobs") && (o.Jobs < 1 || o.Jobs > mostJobs):
		return errors.New("--jobs must be from 1 to " + strconv.Itoa(mostJobs))
	case flags.Changed("cpus") && !(o.CPUs >= 0.01 && o.CPUs <= mostJobs):
		return errors.New("--cpus must be from 0.01 to " + strconv.Itoa(mostJobs))
	case flags.Changed("gpus") && (o.UnmeasuredGPUs < 1 || o.UnmeasuredGPUs > rules.MaxGPUs):
		return errors.New("--gpus must be from 1 to " + strconv.Itoa(rules.MaxGPUs))
	case flags.Changed("rules") && f.RulesFile == "":
		return errors.New("--rules is empty: name a file, or leave the flag out")
	case len(f.Cards) > 0 && !f.dryRun:
		return errors.New("--device-memory needs --dry-run; CUDA_VISIBLE_DEVICES chooses the cards of a real run")
	}
	return nil
}

// limit is a duration flag that also takes plain seconds, as ctest's --timeout does.
type limit time.Duration

func (l *limit) Set(text string) error {
	if _, err := strconv.ParseFloat(text, 64); err == nil {
		text += "s"
	}
	value, err := time.ParseDuration(text)
	if err != nil || value < 0 {
		return errors.New("write seconds or a duration, such as 90, 45s or 10m")
	}
	*l = limit(value)
	return nil
}

func (l *limit) String() string {
	if *l == 0 {
		return "0"
	}
	return time.Duration(*l).String()
}

func (l *limit) Type() string { return "DURATION" }
