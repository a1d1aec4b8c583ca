package check

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

// faulting are the assumptions whose kernels use a bad address. They run last, and only on request.
var faulting = []string{"illegal_address", "peer_kernel"}

func checkAssumptions(ctx context.Context, s *session) {
	list := s.quick(ctx, "assumptions", "--list")
	if !s.succeeded(list) {
		return
	}
	var early, late [][2]string
	for line := range strings.Lines(list.stdout) {
		name, statement, _ := strings.Cut(line, "\t")
		if slices.Contains(faulting, name) {
			late = append(late, [2]string{name, statement})
		} else {
			early = append(early, [2]string{name, statement})
		}
	}
	rows := [][]string{{"Outcome", "Name", "Assumption", "Notes"}}
	counts := map[string]int{}
	for _, assumption := range append(early, late...) {
		outcome, notes := s.testAssumption(ctx, assumption[0])
		counts[outcome]++
		rows = append(rows, []string{outcome, assumption[0], assumption[1], notes})
	}
	s.headline = fmt.Sprintf("%d held, %d broken, %d untested", counts["held"], counts["broken"], counts["untested"])
	if left := counts["unfinished"]; left > 0 {
		s.headline += fmt.Sprintf(", %d unfinished", left)
	}
	s.table(rows)
}

func (s *session) testAssumption(ctx context.Context, name string) (outcome, notes string) {
	command := []string{"assumptions", name}
	if s.FaultKernels {
		command = []string{"assumptions", "--fault-kernels", name}
	}
	r := s.quick(ctx, command...)
	r.program = name
	fields := strings.Split(strings.TrimSuffix(r.stdout, "\n"), "\t")
	if len(fields) != 4 {
		if s.succeeded(r) {
			s.fail("%s printed %q", name, r.stdout)
		}
		return "unfinished", r.String()
	}
	if fields[0] == "broken" {
		s.fail("%s is broken: %s", name, fields[3])
	}
	return fields[0], fields[3]
}
