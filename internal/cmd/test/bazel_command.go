package test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/gpuci/gpuci/internal/exit"
	"github.com/gpuci/gpuci/internal/process"
	"github.com/gpuci/gpuci/internal/testrun/bazel"
	"github.com/gpuci/gpuci/internal/testrun/bazel/gate"
	"github.com/gpuci/gpuci/internal/testrun/cache"
	"github.com/gpuci/gpuci/internal/testrun/suite"
)

// insideVariable is set for a Bazel that the gate has started.
const insideVariable = "GPUCI_IN_GATE"

// NewBazelCommand returns the command that a workspace's tools/bazel calls.
func NewBazelCommand() *cobra.Command {
	var f testFlags
	var config string
	command := &cobra.Command{
		Use:   "bazel [flags] -- BAZEL [ARGUMENTS]",
		Short: "Stand in for Bazel in a workspace's tools/bazel",
		Long: `Stand in for Bazel in a workspace's tools/bazel.

A test command runs as under "gpuci test --bazel". Any other
goes to Bazel as it is. The cache and the results are kept in the workspace's ` + cache.DefaultDir + `.

The exit status is Bazel's. A test that fails while sharing and then passes alone counts as passed.`,
		Example:               `  exec gpuci bazel --config gpu -- "$BAZEL_REAL" "$@"`,
		DisableFlagsInUseLine: true,
		RunE: func(command *cobra.Command, args []string) error {
			if command.ArgsLenAtDash() != 0 || len(args) == 0 {
				return exit.Usagef("put Bazel and its arguments after --")
			}
			at := commandPosition(args)
			if at == len(args) || args[at] != "test" || !usesConfig(args[at:], config) || os.Getenv(insideVariable) != "" {
				return exit.With(exit.Usage, process.Replace(args))
			}
			in, err := f.bazelInvocation(command)
			if err != nil {
				return err
			}
			return standIn(command.Context(), in, args, at)
		},
	}
	command.Flags().StringVar(&config, "config", "", "take only test commands that have --config=`NAME` on their command line")
	shared := &cobra.Command{}
	f.register(shared.Flags())
	for _, name := range []string{"cache", "profile", "overrides", "rules", "jobs", "cpus", "host-memory", "confirm", "measure-alone", "max-wait", "output-dir"} {
		command.Flags().AddFlag(shared.Flags().Lookup(name))
	}
	return command
}

func (f *testFlags) bazelInvocation(command *cobra.Command) (*invocation, error) {
	if !command.Flags().Changed("cache") && os.Getenv(cache.Variable) == "" {
		f.learning.CacheDir = inWorkspace(cache.DefaultDir)
	}
	session, err := f.session(command, nil)
	if err != nil {
		return nil, err
	}
	if session.Outputs.Dir == "" {
		session.Outputs.Dir = filepath.Join(inWorkspace(cache.DefaultDir), "results")
	}
	return &invocation{Session: session, command: command}, os.Setenv(insideVariable, "1")
}

// commandPosition returns where Bazel's command is among the words that start it, or their number.
func commandPosition(words []string) int {
	valued := []string{"--bazelrc", "--host_jvm_args", "--install_base", "--max_idle_secs", "--output_base", "--output_user_root", "--server_javabase"}
	at := 1
	for ; at < len(words) && strings.HasPrefix(words[at], "-"); at++ {
		if slices.Contains(valued, words[at]) {
			at++
		}
	}
	return min(at, len(words))
}

func usesConfig(words []string, config string) bool {
	for i, word := range words {
		if word == "--config="+config || i > 0 && words[i-1] == "--config" && word == config {
			return true
		}
	}
	return config == ""
}

// standIn runs the test command at a position of the words, and returns Bazel's exit status.
func standIn(ctx context.Context, in *invocation, words []string, at int) error {
	ending, err := runBazel(ctx, in, words[:at], words[at+1:])
	switch {
	case ctx.Err() != nil:
		return exit.Silently(bazel.Interrupted)
	case ending.Run == nil && (bazel.StatusOf(err) > 0 || errors.Is(err, gate.ErrNoTests)):
		// There is nothing to run, and Bazel says why in its own way.
		return exit.With(exit.Usage, process.Replace(words))
	case ending.Run == nil && exit.StatusOf(err) == exit.Usage:
		return err
	case err != nil:
		return exit.With(bazel.EnvironmentFault, err)
	case ending.Status != 0:
		return exit.Silently(ending.Status)
	case len(ending.Run.Failures())+ending.Run.Count(suite.Canceled)+ending.Run.Count(suite.Errored) > 0:
		return exit.Silently(bazel.TestsFailed)
	}
	return nil
}
