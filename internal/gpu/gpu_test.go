package gpu

import (
	"encoding/binary"
	"errors"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/gpuci/gpuci/internal/gpu/inventory"
)

func TestVisible(t *testing.T) {
	cards := []*Device{{Card: inventory.Card{Index: 0, UUID: "GPU-aa1"}}, {Card: inventory.Card{Index: 1, UUID: "GPU-ab2"}}, {Card: inventory.Card{Index: 2, UUID: "MIG-c"}}, {Card: inventory.Card{Index: 2, UUID: "MIG-d"}}}
	for mask, want := range map[string]string{
		"": "", "-1": "", "1,0": "GPU-ab2,GPU-aa1", "0,7,1": "GPU-aa1", "0,,1": "GPU-aa1", " 1 , 1,0": "GPU-ab2,GPU-aa1", //nolint:gocritic // The spaces are the case.
		"GPU-AB": "GPU-ab2", "GPU-a": "", "MIG-d,2": "MIG-d,MIG-c", "all": "",
	} {
		if got := Mask(Visible(cards, mask)); got != want {
			t.Errorf("mask %q shows %q, want %q", mask, got, want)
		}
	}
}

func TestDistinctNeverAddsUnavailableOrRepeatedMemory(t *testing.T) {
	got := distinct(slices.Concat(decode(entries(24, 1, 5, 2, math.MaxUint64), 2, 24), decode(entries(32, 1, 5, 2, 0), 2, 32)))
	if diff := cmp.Diff([]Process{{1, 5}, {2, 0}}, got); diff != "" {
		t.Error(diff)
	}
}

func TestGuardGivesUpAndLeavesOneThreadBehind(t *testing.T) {
	driver, release := &Driver{timeout: time.Millisecond}, make(chan int)
	defer close(release)
	if _, err := guard(driver, "first", func() int { return <-release }); !errors.Is(err, ErrHung) {
		t.Errorf("the hung call gave %v", err)
	}
	if _, err := guard(driver, "second", func() int { t.Error("a second call was made"); return 0 }); !errors.Is(err, ErrHung) {
		t.Errorf("the next call gave %v", err)
	}
}

// entries lays out pairs of a process ID and its bytes as a driver does.
func entries(stride int, pairs ...uint64) (buffer []byte) {
	for pair := range slices.Chunk(pairs, 2) {
		entry := make([]byte, stride)
		binary.LittleEndian.PutUint32(entry, uint32(pair[0]))
		binary.LittleEndian.PutUint64(entry[8:], pair[1])
		buffer = append(buffer, entry...)
	}
	return buffer
}

func TestOnlyEarly535DriversHaveWideEntries(t *testing.T) {
	for version, want := range map[string]int{"530.41.03": 24, "535.43.02": 32, "535.86.10": 32, "535.104.05": 24, "": 24} {
		if got := entryBytes("_v3", version); got != want || entryBytes("", version) != 16 {
			t.Errorf("driver %q: %d bytes, want %d", version, got, want)
		}
	}
}

func TestADeadCardDoesNotEndAMaskOfUUIDs(t *testing.T) {
	dead, healthy := &Device{Err: ErrLost}, &Device{Card: inventory.Card{Index: 1, UUID: "GPU-b"}}
	if got := Visible([]*Device{dead, healthy}, "GPU-a,GPU-b"); !slices.Equal(got, []*Device{dead, healthy}) {
		t.Errorf("got %v", got)
	}
}
