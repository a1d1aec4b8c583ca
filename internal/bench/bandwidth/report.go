package bandwidth

import (
	"fmt"
	"slices"

	"github.com/gpuci/gpuci/internal/finding"
	"github.com/gpuci/gpuci/internal/gpu/health"
	"github.com/gpuci/gpuci/internal/phrase"
)

// Report is the result of one run.
type Report struct {
	Version     int       `json:"version"`
	Tool        string    `json:"gpuci_version"`
	CUDAVersion string    `json:"cuda_version"`
	Driver      string    `json:"driver_version,omitempty"`
	Convention  string    `json:"convention"`
	Verdict     Verdict   `json:"verdict"`
	Findings    []Finding `json:"findings"` // the reasons why the verdict is not healthy
	Warnings    []Finding `json:"warnings,omitempty"`
	Silenced    []Finding `json:"silenced,omitempty"`
	Cards       []*Card   `json:"cards"`
	Links       []*Link   `json:"links"`
	// Lost describes cards that should have been measured, and that CUDA does not show.
	Lost []string `json:"lost,omitempty"`
	// Machine is the state of every card as NVML reports it, read after the measurements. It is nil without NVML.
	Machine *health.Machine `json:"machine,omitempty"`
	// StartUp holds the failures of CUDA and NVML to start. Gate.Judge adds them to the findings.
	StartUp finding.List `json:"-"`
}

// CardAt returns the measured card that has this index in NVML, or nil.
func (r *Report) CardAt(index int) *Card {
	if i := slices.IndexFunc(r.Cards, func(c *Card) bool { return c.Index != nil && *c.Index == index }); i >= 0 {
		return r.Cards[i]
	}
	return nil
}

// Card is all that was measured in one GPU's memory. It describes the GPU as CUDA does, and is a stored
// format, so it does not embed inventory.Card.
type Card struct {
	ID int `json:"id"` // CUDA's ordinal
	// Index is the card's index in Report.Machine and nvidia-smi, which ignore the device mask.
	Index *int `json:"index,omitempty"`
	Properties
	Verdict Verdict `json:"verdict"`

	ScratchBytes int64 `json:"scratch_bytes"`
	CheckedBytes int64 `json:"checked_bytes"` // of the scratch memory, measured and verified
	Sampled      bool  `json:"sampled"`       // as in the Plan

	Tuning       []Trial        `json:"tuning"`
	Reference    []*Measurement `json:"reference"` // the tuned kernels and the driver's copy
	Measurements []*Measurement `json:"measurements"`
	Skipped      []Skipped      `json:"skipped"`

	Mismatches []Mismatch `json:"mismatches"` // the first few
	// WrongReads counts every read of a wrong word, so one bad cell counts many times.
	WrongReads uint64 `json:"wrong_reads"`
	// Errors say why the card was not measured to the end.
	Errors []string `json:"errors"`
	// Causes are conditions that NVML reports and that can make a card slow.
	Causes []string `json:"causes"`
	// Busy says that another process was working on the card, so a low rate proves nothing.
	Busy bool `json:"busy"`
}

// NewCard returns a card on which nothing has been measured.
func NewCard(id int, properties Properties) *Card {
	return &Card{
		ID: id, Properties: properties,
		Tuning: []Trial{}, Reference: []*Measurement{}, Measurements: []*Measurement{}, Skipped: []Skipped{},
		Mismatches: []Mismatch{}, Errors: []string{}, Causes: []string{},
	}
}

func (c *Card) String() string { return fmt.Sprintf("GPU %d (%s)", c.ID, phrase.Printable(c.Name)) }

// All returns the reference measurements, then the selected ones.
func (c *Card) All() []*Measurement { return slices.Concat(c.Reference, c.Measurements) }

// Properties describe a card. A number that the driver does not give is zero.
type Properties struct {
	Name            string  `json:"name"`
	UUID            string  `json:"uuid"`
	BusID           string  `json:"pci_bus_id"`
	Capability      string  `json:"compute_capability"`
	MemoryBytes     int64   `json:"memory_bytes"`
	L2Bytes         int64   `json:"l2_bytes"`
	Multiprocessors int     `json:"multiprocessors"`
	MaxThreads      int     `json:"max_threads"`
	ClockKHz        int     `json:"clock_khz"`
	MemoryClockKHz  int     `json:"memory_clock_khz"`
	BusBits         int     `json:"bus_bits"`
	ECC             bool    `json:"ecc"`
	PeakGBs         float64 `json:"peak_gb_s"`
}

// Limits returns the properties that shape a plan.
func (p Properties) Limits() Limits {
	return Limits{Multiprocessors: p.Multiprocessors, MaxThreads: p.MaxThreads, L2Bytes: p.L2Bytes, PeakGBs: p.PeakGBs}
}

// Trial is one launch shape that the tuning pass timed.
type Trial struct {
	Test    Test    `json:"test"`
	Kernel  string  `json:"kernel"`
	Blocks  int     `json:"blocks"`
	Threads int     `json:"threads"`
	GBs     float64 `json:"gb_s"`
	Chosen  bool    `json:"chosen"`
}

// Mismatch is an aligned 8-byte word that was read back wrong. The values are hexadecimal text,
// since JSON numbers do not hold 64 bits.
type Mismatch struct {
	Offset   int64  `json:"offset"` // in the scratch memory, or in the link's buffer
	Expected string `json:"expected"`
	Actual   string `json:"actual"`
	During   string `json:"during"` // the test or link
}

// NewMismatch describes a word whose flipped bits differ from the expected value.
func NewMismatch(offset int64, expected, flipped uint64, during string) Mismatch {
	return Mismatch{Offset: offset, Expected: fmt.Sprintf("0x%016x", expected), Actual: fmt.Sprintf("0x%016x", expected^flipped), During: during}
}

func (m Mismatch) String() string {
	return fmt.Sprintf("offset %d (%#x): expected %s, actual %s, during %s", m.Offset, m.Offset, m.Expected, m.Actual, m.During)
}

// MaxMismatches is how many wrong words are kept for a card or a link.
const MaxMismatches = 16

// KeepMismatches adds words that are not yet known, up to MaxMismatches.
func KeepMismatches(kept, found []Mismatch) []Mismatch {
	for _, m := range found {
		if len(kept) < MaxMismatches && !slices.ContainsFunc(kept, func(k Mismatch) bool { return k.Offset == m.Offset }) {
			kept = append(kept, m)
		}
	}
	return kept
}
