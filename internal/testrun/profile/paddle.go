package profile

import (
	"maps"
	"math"
	"slices"

	"github.com/gpuci/gpuci/internal/document"
	"github.com/gpuci/gpuci/internal/testrun/record"
)

// Imported is the method of figures that another tool measured.
const Imported record.Method = "imported"

// DecodePaddle reads Paddle's ut_mem_map.json; path is for errors. Paddle polls one card, so a test
// that uses memory is taken to need one.
func DecodePaddle(path string, data []byte) (*Profile, error) {
	var entries map[string]struct {
		MiB     *float64 `json:"mem_nvidia"`
		Seconds float64  `json:"time"`
	}
	if err := document.Unmarshal(path, data, &entries); err != nil {
		return nil, err
	}
	if len(entries) > MaxTests {
		return nil, tooManyTests(path)
	}
	p, figures := New(), false
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		entry := entries[name]
		test := Test{Machine: Machine{Method: Imported}, Seconds: entry.Seconds, Unknown: "Paddle's file gives no mem_nvidia"}
		if entry.MiB != nil {
			peak := int64(math.Ceil(min(*entry.MiB, math.MaxInt32)))
			if *entry.MiB < 0 {
				peak = -1
			}
			test.PeakMiB, test.GPUs, test.Unknown = &peak, int(min(max(peak, 0), 1)), ""
		}
		if key, err := test.check(); err != nil {
			key = map[string]string{"peak_memory_mib": "mem_nvidia", "seconds": "time"}[key]
			return nil, document.Errorf(path, document.LineOf(data, name, key), "test %q: %q %w", name, key, err)
		}
		p.Tests[name], figures = test, figures || entry.MiB != nil || entry.Seconds > 0
	}
	if !figures {
		return nil, document.Errorf(path, 1, "this is not a profile, a measurement record or Paddle's ut_mem_map.json")
	}
	return p, nil
}
