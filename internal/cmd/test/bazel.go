package test

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/gpuci/gpuci/internal/exit"
	"github.com/gpuci/gpuci/internal/testrun/bazel"
	"github.com/gpuci/gpuci/internal/testrun/bazel/gate"
	"github.com/gpuci/gpuci/internal/testrun/runner"
)

// bazelFlags is the front end for Bazel.
type bazelFlags struct {
	patterns []string
	command  string
}

func (f *bazelFlags) register(flags *pflag.FlagSet) {
	flags.StringArrayVar(&f.patterns, "bazel", nil, "take the Bazel tests that `PATTERN` matches; may be repeated, and arguments after -- go to bazel test")
	flags.StringVar(&f.command, "bazel-command", "", "Bazel: the `COMMAND` that starts it, with any startup options (default bazel, bazelisk or tools/bazel)")
}

func (f *bazelFlags) given() bool { return len(f.patterns) > 0 }

func (f *bazelFlags) run(ctx context.Context, in *invocation) error {
	if slices.ContainsFunc(f.patterns, func(pattern string) bool { return strings.TrimSpace(pattern) == "" }) {
		return exit.Usagef("--bazel is empty: give a pattern such as //...")
	}
	words, err := bazel.Program(f.command)
	if err == nil {
		_, err = exec.LookPath(words[0])
	}
	if err != nil {
		return exit.Usagef("--bazel-command: %w", err)
	}
	// A tools/bazel that uses the gate must not start a second one.
	if err := os.Setenv(insideVariable, "1"); err != nil {
		return err
	}
	ending, err := runBazel(ctx, in, words, slices.Concat(in.args, []string{"--"}, f.patterns))
	if err = runner.ExitError(ending.Run, err); err != nil && ending.Status != bazel.BuildFailed {
		return err
	}
	switch ending.Status {
	case 0:
		return nil
	case bazel.BuildFailed, bazel.TestsFailed:
		return exit.Silently(exit.No)
	case bazel.BadCommandLine, bazel.NoTests:
		return exit.Silently(exit.Usage)
	}
	return exit.Silently(exit.NoAnswer)
}

// runBazel runs `bazel test` with these arguments through the gate.
func runBazel(ctx context.Context, in *invocation, program, arguments []string) (gate.Ending, error) {
	if len(in.Source.Labels)+len(in.Source.ExcludeLabels) > 0 {
		return gate.Ending{}, exit.Usagef("labels are CTest's: for Bazel, put --test_tag_filters after --")
	}
	keep, err := in.Source.NameFilter()
	if err != nil {
		return gate.Ending{}, exit.With(exit.Usage, err)
	}
	command := gate.Command{
		Client: bazel.Client{Command: program}, Name: "--bazel", Keep: keep, Disabled: in.Disabled, DryRun: in.DryRun,
		Settings: []string{"GPUCI_DEVICE_IDS=" + string(in.Execute.DeviceIDs)},
		Notice:   func(text string) { _, _ = fmt.Fprintln(in.Stderr, "gpuci:", text) },
	}
	if command.Wrapper, err = wrapperCommand(); err != nil {
		return gate.Ending{}, err
	}
	if command.Survey, err = survey(ctx, &command, slices.Concat(handOver(&in.Options), arguments)); err != nil {
		return gate.Ending{}, err
	}
	command.Name += " " + strings.Join(command.Survey.Patterns, " ")
	// Flags can filter tests, so a run forgets only tests of a command with the same ones. They can hold
	// credentials too, so the cache gets only their digest.
	in.Learning.Suite = fmt.Sprintf("%s %.4x", command.Name, sha256.Sum256([]byte(strings.Join(command.Survey.Flags, " "))))
	command.Client.Stdout, command.Client.Stderr = in.Stdout, in.Stderr
	if in.JSON {
		command.Client.Stdout = in.Stderr
	}
	in.Options.Jobs = cmp.Or(in.Options.Jobs, bazel.TestsAtOnce())
	engine, err := in.Open(ctx)
	if err != nil {
		return gate.Ending{}, err
	}
	defer engine.Close()
	return gate.Run(ctx, engine, command)
}

// survey asks Bazel for its tests. It says so if that takes long, since Bazel's own output is hidden.
func survey(ctx context.Context, command *gate.Command, arguments []string) (*bazel.Survey, error) {
	slow := time.AfterFunc(3*time.Second, func() { command.Notice("Waiting for Bazel to list the tests.") })
	defer slow.Stop()
	found, err := command.Client.Survey(ctx, arguments)
	if status := bazel.StatusOf(err); status == bazel.BuildFailed || status == bazel.BadCommandLine || status == bazel.NoTests {
		err = exit.With(exit.Usage, err)
	}
	return found, err
}

// handOver turns the options that only Bazel can carry out into its flags, and clears them.
func handOver(options *runner.Options) []string {
	var flags []string
	if options.Retries > 0 {
		flags = append(flags, fmt.Sprint("--flaky_test_attempts=", options.Retries+1))
	}
	if options.Repeat > 1 {
		flags = append(flags, fmt.Sprint("--runs_per_test=", options.Repeat))
	}
	if options.Timeout > 0 {
		flags = append(flags, fmt.Sprint("--test_timeout=", int64(math.Ceil(options.Timeout.Seconds()))))
	}
	if options.FailFast {
		flags = append(flags, "--notest_keep_going")
	}
	options.Retries, options.Repeat, options.Timeout, options.FailFast = 0, 0, 0, false
	return flags
}

// wrapperCommand prefers the small wrapper beside this program, which starts faster.
func wrapperCommand() ([]string, error) {
	program, err := os.Executable()
	if beside, missing := exec.LookPath(filepath.Join(filepath.Dir(program), "gpuci-wrapper")); missing == nil {
		return []string{beside}, err
	}
	return []string{program, "wrap"}, err
}

// inWorkspace returns a path in the workspace's root, or else in the current folder.
func inWorkspace(name string) string {
	here, _ := os.Getwd()
	return filepath.Join(cmp.Or(bazel.WorkspaceRoot(here), here), name)
}
