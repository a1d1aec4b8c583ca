package wrapper

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/gpuci/gpuci/internal/exit"
	"github.com/gpuci/gpuci/internal/process"
	"github.com/gpuci/gpuci/internal/testrun/execute"
	"github.com/gpuci/gpuci/internal/testrun/inspect"
)

// Main runs the wrapper with its arguments and returns the exit status. If a signal ended the test,
// Main ends this process by the same signal instead.
func Main(args []string) int {
	w := &wrapper{nested: os.Getenv(execute.NameVariable) != ""}
	if !w.nested {
		w.bazel = bazelFromEnv(time.Now())
	}
	var err error
	if w.flags, err = parseFlags(args); err != nil {
		return w.fail(fmt.Errorf("%w\nRun 'gpuci-wrapper --help' for usage", err)).Code
	}
	switch {
	case w.flags.help:
		fmt.Print(w.flags.usage())
	case w.flags.version:
		fmt.Println("gpuci-wrapper", exit.Version)
	case len(w.flags.command) == 0:
		return query(w.flags)
	default:
		status := w.wrap()
		if status.Signal != 0 {
			process.Raise(status.Signal)
		}
		return status.Code
	}
	return exit.OK
}

// query answers --status, --doctor or --bazelrc. No test is involved, so the usual statuses apply.
func query(f *flags) int {
	err := answer(f)
	if err != nil {
		fmt.Fprintln(os.Stderr, "gpuci-wrapper:", err)
	}
	return exit.StatusOf(err)
}

func answer(f *flags) error {
	options, err := f.options()
	if err != nil {
		return exit.With(exit.Usage, err)
	}
	const lockPatience = 10 * time.Second
	ctx, cancel := context.WithTimeout(context.Background(), lockPatience)
	defer cancel()
	switch {
	case f.doctor:
		return inspect.Doctor(ctx, os.Stdout, options)
	case f.bazelrc:
		return inspect.Bazelrc(os.Stdout, options)
	default:
		return inspect.Status(ctx, os.Stdout, options, f.json)
	}
}
