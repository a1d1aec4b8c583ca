package test

import (
	"context"

	"github.com/spf13/pflag"

	"github.com/gpuci/gpuci/internal/document"
	"github.com/gpuci/gpuci/internal/exit"
	"github.com/gpuci/gpuci/internal/testrun/pytest"
)

// pytestFlags is the front end for pytest. Either this command starts pytest, or pytest's plugin
// starts this command.
type pytestFlags struct {
	plugin bool
}

func (f *pytestFlags) register(flags *pflag.FlagSet) {
	flags.BoolVar(&f.plugin, "pytest-plugin", false, "serve the pytest plugin on standard input and output")
	_ = flags.MarkHidden("pytest-plugin")
}

func (f *pytestFlags) given(in *invocation) bool { return f.plugin || in.Source.Pytest != "" }

func (f *pytestFlags) run(ctx context.Context, in *invocation) error {
	if err := in.Source.CheckForPlugin(f.plugin); err != nil {
		return exit.With(exit.Usage, err)
	}
	if f.plugin {
		out := in.Stdout
		in.Stdout = nil
		return pytest.Serve(ctx, in.Session, in.command.InOrStdin(), out)
	}
	run, err := pytest.Launch(ctx, in.Session)
	if run != nil && in.JSON {
		text, printErr := document.Marshal(run)
		if printErr == nil {
			_, printErr = in.Stdout.Write(text)
		}
		if printErr != nil {
			return printErr
		}
	}
	return err
}
