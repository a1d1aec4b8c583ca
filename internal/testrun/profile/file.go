package profile

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/gpuci/gpuci/internal/document"
	"github.com/gpuci/gpuci/internal/testrun/rules"
)

// MaxTests is the most tests that a profile may hold.
const MaxTests = 250_000

// Load reads a profile. Its errors name the file and line.
func Load(path string) (*Profile, error) {
	data, err := document.JSON.Read(path)
	if err != nil {
		return nil, err
	}
	return Decode(path, data)
}

// Decode is Load for text that has been read; path is for errors.
func Decode(path string, data []byte) (*Profile, error) {
	if texts := split(data); texts != nil {
		if p, ok := decodeTests(texts, slices.Collect(maps.Keys(texts))); ok {
			return p, nil
		}
	}
	return decodeWhole(path, data)
}

func decodeWhole(path string, data []byte) (*Profile, error) {
	if _, err := rules.Entries(path, data, MaxTests); err != nil {
		return nil, err
	}
	p := &Profile{Kind: kind}
	if err := document.DecodeJSON(path, data, p); err != nil {
		return nil, err
	}
	if p.Kind != kind {
		return nil, document.Errorf(path, document.LineOf(data, "kind"), "this is a %s file, not a profile", p.Kind)
	}
	if p.Tests == nil {
		return nil, document.Errorf(path, 1, `"tests" is missing: this is not a profile`)
	}
	for _, name := range p.Names() {
		if key, err := p.Tests[name].check(); err != nil {
			return nil, document.Errorf(path, document.LineOf(data, "tests", name, key), "test %q: %q %w", name, key, err)
		}
	}
	return p, nil
}

// Check reports an impossible figure.
func (t Test) Check() error {
	if key, err := t.check(); err != nil {
		return fmt.Errorf("%q %w", key, err)
	}
	return nil
}

// check returns the first impossible figure, with its key.
func (t Test) check() (key string, err error) {
	if key, err := t.asRun().check(); err != nil {
		return key, err
	}
	if t.CardMemoryMiB < 0 || t.CardMemoryMiB > rules.MaxMemoryMiB {
		return "card_memory_mib", fmt.Errorf("must be from 0 to %d", rules.MaxMemoryMiB)
	}
	if t.MinGPUs < 0 || t.MinGPUs > rules.MaxGPUs {
		return "min_gpus", fmt.Errorf("must be from 0 to %d", rules.MaxGPUs)
	}
	for _, shard := range t.Shards {
		if key, err := shard.check(); err != nil {
			return "shards", fmt.Errorf("holds a shard whose %q %w", key, err)
		}
	}
	for _, run := range t.Runs {
		if key, err := run.check(); err != nil {
			return "runs", fmt.Errorf("holds a run whose %q %w", key, err)
		}
	}
	return "", nil
}

func (r Run) check() (key string, err error) {
	const maxPeakMiB = rules.MaxMemoryMiB / 16 // leaves room for any headroom
	switch {
	case r.PeakMiB != nil && (*r.PeakMiB < 0 || *r.PeakMiB > maxPeakMiB):
		return "peak_memory_mib", fmt.Errorf("must be from 0 to %d; leave it out if it is unknown", maxPeakMiB)
	case len(r.CardsMiB) > rules.MaxGPUs || slices.ContainsFunc(r.CardsMiB, func(mib int64) bool { return mib < 0 || mib > maxPeakMiB }):
		return "cards_mib", fmt.Errorf("must list peaks from 0 to %d", maxPeakMiB)
	case r.GPUs < 0 || r.GPUs > rules.MaxGPUs:
		return "gpus", fmt.Errorf("must be from 0 to %d", rules.MaxGPUs)
	case r.Seconds < 0 || r.Seconds > rules.MaxSeconds:
		return "seconds", fmt.Errorf("must be from 0 to %d", rules.MaxSeconds)
	case r.CPUSeconds < 0:
		return "cpu_seconds", errors.New("is negative")
	case r.HostMemoryMiB < 0 || r.HostMemoryMiB > rules.MaxMemoryMiB:
		return "host_memory_mib", fmt.Errorf("must be from 0 to %d", rules.MaxMemoryMiB)
	case r.Utilization != nil && (r.Utilization.GPUMean < 0 || r.Utilization.GPUMean > 100):
		return "utilization", errors.New("must hold percentages from 0 to 100")
	}
	return "", nil
}

func tooManyTests(path string) error {
	return document.Errorf(path, 0, "a profile holds at most %d tests: split the suite", MaxTests)
}
