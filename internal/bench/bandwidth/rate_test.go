package bandwidth

import (
	"math"
	"math/big"
	"slices"
	"testing"
)

func TestARateIsDecimalGigabytesWithAnInterval(t *testing.T) {
	for name, c := range map[string]struct {
		seconds []float64
		want    Rate
		stable  bool
	}{
		"three":    {[]float64{1, 2, 4}, Rate{2, 1, 4, 0.75, 3}, false},
		"few":      {[]float64{1, 1, 1}, Rate{4, 4, 4, 0.75, 3}, false},
		"six":      {[]float64{1, 1, 1, 1, 1, 1}, Rate{4, 4, 4, 0.96875, 6}, true},
		"outlier":  {[]float64{1, 1, 2, 1, 1, 1}, Rate{4, 2, 4, 0.96875, 6}, false},
		"outvoted": {append(slices.Repeat([]float64{1}, 11), 2), Rate{4, 4, 4, 0.961426, 12}, true},
	} {
		if got, err := NewRate(4e9, c.seconds); err != nil || got != c.want || got.Stable() != c.stable {
			t.Errorf("%s: got %+v, %v; want %+v", name, got, err, c.want)
		}
	}
}

func TestAFailedTimerGivesNoRate(t *testing.T) {
	for _, seconds := range [][]float64{nil, {1, 0}, {-1}, {math.NaN()}, {math.Inf(1)}} {
		if got, err := NewRate(1, seconds); err == nil {
			t.Errorf("%v gave %+v", seconds, got)
		}
	}
}

func TestPeaksAreThoseOfTheDataSheets(t *testing.T) {
	for name, c := range map[string][2]float64{
		"H100 SXM":      {MemoryPeak(2_619_000, 5120), 3352},
		"A100 80GB":     {MemoryPeak(1_593_000, 5120), 2039},
		"no clock":      {MemoryPeak(0, 5120), 0},
		"PCIe 4 x16":    {PCIePeak(4, 16), 32},
		"PCIe 5 x16":    {PCIePeak(5, 16), 63},
		"unknown PCIe":  {PCIePeak(0, 16), 0},
		"A100's NVLink": {NVLinkPeak(12, 8, 0), 300},
		"H100's NVLink": {NVLinkPeak(18, 9, 0), 450},
		"B200's NVLink": {NVLinkPeak(18, 10, 0), 900},
	} {
		if math.Round(c[0]) != c[1] {
			t.Errorf("%s: got %f, want %.0f", name, c[0], c[1])
		}
	}
}

func TestShares(t *testing.T) {
	for _, text := range []string{"0.6", ".60", "60%", " 60.0 % "} {
		if got, err := ParseShare(text); err != nil || got.Cmp(big.NewRat(3, 5)) != 0 {
			t.Errorf("%q gave %v, %v", text, got, err)
		}
	}
	for _, text := range []string{"", "60", "101%", "-0.1", "0,6", "NaN", "3/5"} {
		if got, err := ParseShare(text); err == nil {
			t.Errorf("%q gave %v", text, got)
		}
	}
}

func TestWorkingSetsThatAreTooSmallAreFlagged(t *testing.T) {
	for bytes, want := range map[int64][]Flag{
		50 * mib: {FitsInL2, ShortLaunch}, 128 * mib: {NearL2, ShortLaunch}, 192 * mib: {NearL2}, 200 * mib: nil,
	} {
		m := Measurement{Chunk: Chunk{Size: bytes}}
		if m.FlagSize(h100.Limits()); !slices.Equal(m.Flags, want) {
			t.Errorf("%s: got %v, want %v", m.Chunk, m.Flags, want)
		}
	}
	for link, want := range map[*Link]bool{
		{Size: mib}: true, {Size: 4 * mib, PeakGBs: 63}: false,
		{Size: 16 * mib, PeakGBs: 450}: true, {Size: 64 * mib, PeakGBs: 1800, BothWays: true}: false,
	} {
		if link.TooShort() != want {
			t.Errorf("%d bytes at %v GB/s: too short is %t", link.Size, link.PeakGBs, !want)
		}
	}
}
