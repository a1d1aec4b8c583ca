package bench

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/pflag"

	"github.com/gpuci/gpuci/internal/bench/bandwidth"
	"github.com/gpuci/gpuci/internal/size"
)

// resolve completes the options. Every mistake that needs no GPU to find is found here.
func (s *settings) resolve(flags *pflag.FlagSet) error {
	selection := &s.Selection
	if s.sweep {
		selection.ChunkSize, s.Launches = cmp.Or(selection.ChunkSize, size.GiB), cmp.Or(s.Launches, 10)
		selection.Modes, selection.Kinds = bandwidth.Modes.Names, bandwidth.Kinds.Names
		selection.Pools = []bandwidth.Pool{bandwidth.SingleBlock, bandwidth.SharedBlocks, bandwidth.AllBlocks}
	}
	return cmp.Or(
		read("devices", s.devices, &s.Devices, parseDevices),
		read("arbitrary", s.chunks, &selection.Named, bandwidth.ParseChunks),
		read("test", s.tests, &selection.Tests, bandwidth.Tests.Parse),
		read("mode", s.modes, &selection.Modes, bandwidth.Modes.Parse),
		read("block-pool", s.pools, &selection.Pools, bandwidth.Pools.Parse),
		read("kind", s.kinds, &selection.Kinds, bandwidth.Kinds.Parse),
		read("links", s.links, &s.Links, bandwidth.LinkKinds.Parse),
		read("gate", s.gates, &s.Gate.Against, bandwidth.Standards.Parse),
		s.resolveBlocks(),
		s.resolveBaseline(flags.Changed("baseline")),
		s.resolveIgnored(),
		s.checkDryRun(),
		s.output.resolve(flags.Changed("format"), s.dryRun),
	)
}

// read parses a list flag, if it was given.
func read[T any](flag string, values list, target *T, parse func([]string) (T, error)) (err error) {
	if values == nil {
		return nil
	}
	if *target, err = parse(values); err != nil {
		return fmt.Errorf("--%s: %w", flag, err)
	}
	return nil
}

// resolveBlocks selects the pool cb when --blocks is given, and refuses that pool without --blocks.
func (s *settings) resolveBlocks() error {
	selection := &s.Selection
	switch custom := slices.Contains(selection.Pools, bandwidth.CustomBlocks); {
	case custom && selection.Blocks == 0:
		return errors.New("--block-pool: cb needs --blocks")
	case selection.Blocks > 0 && s.pools == nil:
		selection.Pools = []bandwidth.Pool{bandwidth.CustomBlocks}
	case selection.Blocks > 0 && !custom:
		selection.Pools = append(selection.Pools, bandwidth.CustomBlocks)
	}
	return nil
}

func (s *settings) resolveBaseline(given bool) (err error) {
	gated := slices.Contains(s.Gate.Against, bandwidth.AgainstBaseline)
	named := gated && len(s.Gate.Against) < len(bandwidth.Standards.Names)
	switch {
	case s.baseline == "" && (given || named):
		return errors.New("--baseline: it needs the name of a file")
	case s.baseline == "":
		return nil
	case !gated:
		return errors.New("--baseline: it would be ignored, because --gate leaves baseline out")
	}
	s.Gate.Baseline, err = bandwidth.ReadBaseline(s.baseline)
	return err
}

func (s *settings) resolveIgnored() (err error) {
	s.Gate.Ignored, err = s.ignored.WithVariable()
	return err
}

func (s *settings) checkDryRun() error {
	switch {
	case s.deviceMemory > 0 && !s.dryRun:
		return errors.New("--device-memory: it is only for --dry-run; use --free-mem-fraction to take less of a card")
	case s.multiprocessors > 0 && s.deviceMemory == 0:
		return errors.New("--multiprocessors: it is only for --dry-run with --device-memory")
	}
	return nil
}
