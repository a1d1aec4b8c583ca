// Package cli runs a cobra command the way every gpuci tool but the wrapper does: --version,
// cancellation on signals, one-line errors, and the exit statuses of package exit.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/gpuci/gpuci/internal/exit"
)

// Run executes the command and returns its exit status: call os.Exit(cli.Run(root, os.Args[1:])).
//
// An error from a RunE function gets exit.StatusOf; any other is bad usage. Under `bazel run`,
// relative paths mean what they mean in the user's shell.
//
// The command's context ends on the first interrupt or termination signal, and a second signal ends
// the process. A command that has never looked at its context has nothing to clean up and would not
// notice, so then Run returns without waiting for it.
func Run(root *cobra.Command, args []string) int {
	signaled, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	ctx := &watchedContext{Context: signaled}
	status := make(chan int, 1)
	go func() { status <- execute(ctx, root, args) }()
	select {
	case code := <-status:
		return code
	case <-signaled.Done():
		stop()
	}
	if ctx.watched.Load() {
		return <-status
	}
	fmt.Fprintf(os.Stderr, "%s: interrupted\n", root.Name())
	return exit.NoAnswer
}

// Say prints a note on standard error. As errors do, it starts with the name of the program.
func Say(command *cobra.Command, format string, args ...any) {
	command.PrintErrf("%s: %s\n", command.Root().Name(), fmt.Sprintf(format, args...))
}

// watchedContext notes whether anybody has asked if it has ended.
type watchedContext struct {
	context.Context
	watched atomic.Bool
}

func (c *watchedContext) Done() <-chan struct{} {
	c.watched.Store(true)
	return c.Context.Done()
}

func (c *watchedContext) Err() error {
	c.watched.Store(true)
	return c.Context.Err()
}

func execute(ctx context.Context, root *cobra.Command, args []string) int {
	root.Version = exit.Version
	root.SetVersionTemplate("{{.Name}} {{.Version}}\n")
	root.SilenceErrors, root.SilenceUsage = true, true
	root.SetArgs(append([]string{}, args...))
	started := false
	onStart(root, &started)

	command, err := root.ExecuteContextC(ctx)
	if err == nil {
		return exit.OK
	}
	if !started {
		_, _ = fmt.Fprintf(root.ErrOrStderr(), "%s: %v\nRun '%s --help' for usage.\n", root.Name(), err, command.CommandPath())
		return exit.Usage
	}
	if asked, ok := errors.AsType[*exit.Error](err); !ok || asked.Err != nil {
		_, _ = fmt.Fprintf(root.ErrOrStderr(), "%s: %v\n", root.Name(), err)
	}
	return exit.StatusOf(err)
}

// onStart makes every RunE note that parsing is over, and move to the user's folder.
func onStart(command *cobra.Command, started *bool) {
	if run := command.RunE; run != nil {
		command.RunE = func(command *cobra.Command, args []string) error {
			*started = true
			if err := enterUserFolder(); err != nil {
				return err
			}
			return run(command, args)
		}
	}
	for _, child := range command.Commands() {
		onStart(child, started)
	}
}

// enterUserFolder leaves the runfiles tree that `bazel run` starts in. It unsets the variable, so
// that a tool started by this one stays where it is put.
func enterUserFolder() error {
	const variable = "BUILD_WORKING_DIRECTORY"
	folder := os.Getenv(variable)
	if folder == "" {
		return nil
	}
	return errors.Join(os.Chdir(folder), os.Unsetenv(variable))
}
