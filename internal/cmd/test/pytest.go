package test

import (
	"context"

	"github.com/spf13/pflag"
)

// pytestFlags is the front end for pytest.
type pytestFlags struct{}

func (*pytestFlags) register(*pflag.FlagSet) {}

func (*pytestFlags) given(in *invocation) bool { return in.Source.Pytest != "" }

func (*pytestFlags) run(ctx context.Context, in *invocation) error { return in.Run(ctx) }
