package profiler

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/gpuci/gpuci/internal/cli"
	"github.com/gpuci/gpuci/internal/exit"
	"github.com/gpuci/gpuci/internal/gpu"
	"github.com/gpuci/gpuci/internal/testrun/bazel"
	"github.com/gpuci/gpuci/internal/testrun/execute"
	"github.com/gpuci/gpuci/internal/testrun/profiler"
	"github.com/gpuci/gpuci/internal/testrun/runner"
	"github.com/gpuci/gpuci/internal/testrun/suite"
)

// sourceFlags say which tests to run, and where.
type sourceFlags struct {
	suite      suite.Source
	gpus, jobs int
	timeout    time.Duration
	logs       string

	patterns, bazelFlags  []string
	bazelCommand, wrapper string
	verbose               bool
}

func (f *sourceFlags) addFlags(flags *pflag.FlagSet) {
	f.suite.AddFlags(flags)
	flags.IntVar(&f.gpus, "gpus", 0, "show a test at most `N` cards (default: all the job's)")
	flags.IntVarP(&f.jobs, "jobs", "j", 0, "run at most `N` tests at once (default: as many as have cards)")
	flags.Var((*cli.Duration)(&f.timeout), "timeout", "stop a test that sets no limit of its own after `DURATION`, such as 90 or 10m")
	flags.StringVar(&f.logs, "logs", "", "keep each test's latest output in `DIR`")
	flags.StringArrayVar(&f.patterns, "bazel", nil, "take the Bazel tests that match `PATTERN`; repeat it, with a leading - to leave some out")
	flags.StringVar(&f.bazelCommand, "bazel-command", "", "Bazel: the `COMMAND` that starts it, with any startup options (default bazel, bazelisk or tools/bazel)")
	flags.StringVar(&f.wrapper, "wrapper", "", "Bazel: run tests under the gpuci-wrapper at this `LABEL` or path, for remote execution")
	flags.BoolVar(&f.verbose, "verbose", false, "Bazel: show its own output")
}

func (f *sourceFlags) check(command *cobra.Command, args []string) error {
	changed, isBazel := command.Flags().Changed, len(f.patterns) > 0
	switch {
	case isBazel == f.suite.Given():
		return exit.Usagef("give exactly one of --bazel PATTERN, --ctest DIR, --pytest PATH and --commands FILE")
	case len(args) > 0 && command.ArgsLenAtDash() != 0:
		return exit.Usagef("unexpected argument %q: arguments for Bazel or pytest go after --", args[0])
	case changed("gpus") && f.gpus < 1:
		return exit.Usagef("--gpus must be at least 1")
	case changed("jobs") && f.jobs < 1:
		return exit.Usagef("--jobs must be at least 1")
	}
	foreign, problem := []string{"bazel-command", "wrapper", "verbose"}, "needs --bazel"
	if isBazel {
		foreign = []string{"tests-regex", "exclude-regex", "label-regex", "label-exclude", "build-config", "resource-spec-file", "per-test", "pytest-command", "timeout", "logs"}
		problem, f.bazelFlags = "does not apply to --bazel: use patterns, or Bazel's own flags after --", args
	} else {
		f.suite.Arguments = args
	}
	for _, name := range foreign {
		if changed(name) {
			return exit.Usagef("--%s %s", name, problem)
		}
	}
	return nil
}

// openSource is a source whose tests are listed, on a machine that can measure them.
type openSource struct {
	profiler.Source
	tests       []profiler.Test
	description string // all that its measurements depend on
	close       func()
}

func (f *sourceFlags) open(command *cobra.Command) (*openSource, error) {
	options, err := execute.OptionsFromEnv()
	off, offErr := execute.Disabled()
	if err := cmp.Or(err, offErr); err != nil {
		return nil, exit.With(exit.Usage, err)
	}
	if off {
		return nil, exit.Usagef("%s is set, so nothing would be measured", execute.DisableVariable)
	}
	options.Settle = true
	if len(f.patterns) > 0 {
		return f.openBazel(command, options)
	}
	host := execute.Open(options)
	source := &profiler.SuiteSource{Suite: &f.suite, Host: host, Options: runner.Options{Jobs: f.jobs, Timeout: f.timeout, LogDir: f.logs}}
	source.Options.Note = func(text string) { cli.Say(command, "%s", text) }
	opened := &openSource{Source: source, close: func() {
		host.Close()
		if f.logs == "" {
			_ = os.RemoveAll(source.Options.LogDir)
		}
	}}
	var cards []*gpu.Device
	if opened.tests, err = source.Tests(command.Context()); err == nil {
		cards, err = f.cards(host)
	}
	if err == nil && f.logs == "" {
		source.Options.LogDir, err = os.MkdirTemp("", "gpuci-profiler-")
	}
	if err != nil {
		opened.close()
		return nil, err
	}
	opened.description = f.describe(cards, f.suite.String())
	return opened, nil
}

func (f *sourceFlags) openBazel(command *cobra.Command, options execute.Options) (*openSource, error) {
	source := &profiler.BazelSource{Patterns: f.patterns, Wrapper: []string{f.wrapper}, FirstCards: f.gpus, Jobs: f.jobs}
	var cards []*gpu.Device
	var err error
	if f.wrapper == "" {
		host := execute.Open(options)
		defer host.Close()
		if cards, err = f.cards(host); err != nil {
			return nil, err
		}
		if err := source.RunHere(len(cards), wrapCommand); err != nil {
			return nil, err
		}
	}
	source.Flags = append(source.Flags, f.bazelFlags...)
	if source.Client, err = f.bazelClient(command); err != nil {
		return nil, exit.Usagef("--bazel-command: %w", err)
	}
	cli.Say(command, "asking Bazel for the tests")
	tests, err := source.Tests(command.Context())
	return &openSource{source, tests, f.describe(cards, fmt.Sprint(f.patterns, f.bazelFlags, f.wrapper)), func() {}}, err
}

func (f *sourceFlags) bazelClient(command *cobra.Command) (client bazel.Client, err error) {
	if f.verbose {
		client.Log = command.ErrOrStderr()
	}
	client.Command, err = bazel.Program(f.bazelCommand)
	return client, err
}

// cards refuses a machine on which every measurement would be a false zero.
func (f *sourceFlags) cards(host *execute.Host) ([]*gpu.Device, error) {
	cards, err := host.Cards()
	switch {
	case err != nil:
		return nil, err
	case len(cards) == 0:
		return nil, errors.New("this job has no GPU to measure on; check " + gpu.MaskVariable)
	case f.gpus > len(cards):
		return nil, exit.Usagef("--gpus %d is more than the %d that this job has", f.gpus, len(cards))
	}
	return cards, nil
}

func (f *sourceFlags) describe(cards []*gpu.Device, source string) string {
	names := make([]string, len(cards))
	for i, card := range cards {
		names[i] = card.Name
	}
	return fmt.Sprintf("%s; --gpus %d; %q", source, f.gpus, names)
}
