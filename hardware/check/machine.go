package check

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"runtime"
	"strings"

	"github.com/gpuci/gpuci/internal/phrase"
)

// card is one of the job's cards, as `gpuci-wrapper --status --json` gives it.
type card struct {
	Name        string            `json:"name"`
	UUID        string            `json:"uuid"`
	CapacityMiB int64             `json:"capacity_mib"`
	ForeignMiB  int64             `json:"foreign_mib"`
	Holders     []json.RawMessage `json:"holders"`
}

// inUse allows for a display server.
func (c card) inUse() bool { return len(c.Holders) > 0 || c.ForeignMiB > c.CapacityMiB/20 }

func checkMachine(ctx context.Context, s *session) {
	if status := s.quick(ctx, "gpuci-wrapper", "--status", "--json"); s.succeeded(status) {
		s.readCards(status.stdout)
	}
	s.headline = phrase.Plural(len(s.report.cards), "card") + ", " + phrase.Plural(runtime.NumCPU(), "CPU")
	for _, command := range []struct {
		line     string
		required bool
	}{{"uname -srm", false}, {"gpuci check", true}, {"gpuci doctor", true}, {"gpuci topology links", true}, {"nvidia-smi", false}} {
		r := s.quick(ctx, strings.Fields(command.line)...)
		if command.required {
			s.succeeded(r)
		}
		if !errors.Is(r.err, fs.ErrNotExist) {
			s.code("$ " + command.line + "\n" + r.stdout + r.stderr)
		}
	}
}

func (s *session) readCards(status string) {
	var decoded struct{ Cards []card }
	if !s.noError(json.Unmarshal([]byte(status), &decoded)) {
		return
	}
	if s.report.cards = decoded.Cards; len(decoded.Cards) == 0 {
		s.fail("the job has no card; look at CUDA_VISIBLE_DEVICES")
	}
	rows := [][]string{{"Card", "UUID", "Capacity, MiB", "Used outside gpuci, MiB", "gpuci's tests"}}
	for _, c := range decoded.Cards {
		rows = append(rows, []string{c.Name, c.UUID, fmt.Sprint(c.CapacityMiB), fmt.Sprint(c.ForeignMiB), fmt.Sprint(len(c.Holders))})
		if c.inUse() && !s.Force {
			s.refusal = fmt.Sprintf("%s (%s) is in use, and the check would fill it: wait, leave it out of CUDA_VISIBLE_DEVICES, or give --force", c.Name, c.UUID)
			s.markIncomplete("%s", s.refusal)
		}
	}
	s.table(rows)
}

// firstCard is where the steps that need one card run. If NVML did not answer, it is a guess.
func (s *session) firstCard() card {
	if len(s.report.cards) == 0 {
		return card{UUID: "0", CapacityMiB: 8 << 10}
	}
	return s.report.cards[0]
}

func (c card) only() string { return "CUDA_VISIBLE_DEVICES=" + c.UUID }
