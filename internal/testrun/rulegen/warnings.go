package rulegen

import (
	"fmt"

	"github.com/gpuci/gpuci/internal/testrun/profile"
	"github.com/gpuci/gpuci/internal/testrun/rules"
)

// Warnings lists the lines that do nothing, or that the measurements contradict: one warning a
// line, in the file's order. set holds the rules made with these overrides.
func (s *Overrides) Warnings(p *profile.Profile, set *rules.Set) []string {
	if s == nil {
		return nil
	}
	problems := map[*override]string{} // "" for a line that is used and sound
	for _, name := range p.Names() {
		if o := s.find(name); o != nil && problems[o] == "" {
			problems[o] = contradiction(o, name, p.Tests[name], set)
		}
	}
	var warnings []string
	for _, o := range s.all {
		problem, used := problems[o]
		if !used {
			problem = o.pattern.text + " applies to no test in the profile"
		}
		if problem != "" {
			warnings = append(warnings, o.where()+": "+problem)
		}
	}
	return warnings
}

func contradiction(o *override, name string, test profile.Test, set *rules.Set) string {
	rule, ruled := set.Tests[name]
	peak, _ := test.Peak()
	switch {
	case !ruled:
		return ""
	case rule.Group == rules.CPU && (peak > 0 || test.GPUs > 0):
		return fmt.Sprintf("%q is pinned as cpu, but was seen on a GPU", name)
	case o.group == rules.Shared && rule.Group != rules.Shared:
		return fmt.Sprintf("%q stays exclusive: it has no measured peak, and the line gives no memory", name)
	case rule.Group == rules.Shared && rule.MemoryMiB < peak:
		return fmt.Sprintf("%q is pinned to %d MiB, below its peak of %d MiB", name, rule.MemoryMiB, peak)
	case set.CardMemoryMiB > 0 && rule.MemoryMiB > set.CardMemoryMiB:
		return fmt.Sprintf("%q is pinned to %d MiB, above the card's %d MiB", name, rule.MemoryMiB, set.CardMemoryMiB)
	case rule.GPUs != rules.AllGPUs && rule.GPUs < test.GPUs:
		return fmt.Sprintf("%q is pinned to gpus=%d, but was seen on %d cards", name, rule.GPUs, test.GPUs)
	}
	return ""
}
