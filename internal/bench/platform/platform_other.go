//go:build !linux

package platform

import (
	"context"
	"errors"

	"github.com/gpuci/gpuci/internal/bench/bandwidth"
)

var errLinuxOnly = errors.New("the bench is Linux-only; `gpuci check` without --bandwidth checks this machine's cards")

func run(context.Context, bandwidth.Options) (*bandwidth.Report, error) { return nil, errLinuxOnly }

func dryRun(bandwidth.Options, int64, bandwidth.Limits) (*bandwidth.Plan, error) {
	return nil, errLinuxOnly
}

func startCUDA() ([]string, error) { return nil, nil }
