package test

import (
	"context"
	"errors"

	"github.com/spf13/pflag"
)

// bazelFlags is the front end for Bazel.
type bazelFlags struct{}

func (*bazelFlags) register(*pflag.FlagSet) {}

func (*bazelFlags) given() bool { return false }

func (*bazelFlags) run(context.Context, *invocation) error { return errors.ErrUnsupported }
