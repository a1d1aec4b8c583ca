package rulegen

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/gpuci/gpuci/internal/size"
	"github.com/gpuci/gpuci/internal/testrun/rules"
)

// PolicyFlags is a policy as the user types it.
type PolicyFlags struct {
	headroom, busy, cardMemory string
}

// AddFlags registers the flags.
func (f *PolicyFlags) AddFlags(flags *pflag.FlagSet) {
	policy := DefaultPolicy()
	flags.StringVar(&f.headroom, "headroom", fmt.Sprint(policy.HeadroomPercent, "%"), "add this `PERCENT` to a peak to make a new budget")
	flags.StringVar(&f.busy, "busy", fmt.Sprint(policy.BusyPercent, "%"), "make a test exclusive if its mean GPU utilisation reaches `PERCENT`, or never")
	flags.StringVar(&f.cardMemory, "card-memory", "", "make rules for a card of this `SIZE` (default: the one in the profile)")
}

// Policy checks the flags. Its errors name the flag.
func (f *PolicyFlags) Policy() (policy Policy, err error) {
	if policy.HeadroomPercent, err = parsePercent("--headroom", f.headroom, 0, 1000); err != nil {
		return policy, err
	}
	busy := 101.0
	if f.busy != "never" {
		if busy, err = parsePercent("--busy", f.busy, 1, 100); err != nil {
			return policy, err
		}
	}
	policy.BusyPercent = int(busy)
	if f.cardMemory == "" {
		return policy, nil
	}
	if policy.CardMemoryMiB, err = parseCardMemory(f.cardMemory); err != nil {
		return policy, fmt.Errorf("--card-memory: %w", err)
	}
	return policy, nil
}

// parseCardMemory reads a card's size, in MiB.
func parseCardMemory(text string) (int64, error) {
	mib, err := size.ParseMiB(text)
	if err == nil && (mib == 0 || mib > rules.MaxMemoryMiB) {
		err = fmt.Errorf("no card has %s", text)
	}
	return mib, err
}

func parsePercent(flag, text string, least, most float64) (float64, error) {
	number, marked := strings.CutSuffix(strings.TrimSpace(text), "%")
	value, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	switch {
	case err == nil && !marked && value > 0 && value < 1:
		return 0, fmt.Errorf("%s %s could be a fraction or a percentage: write %g%% or %g%%", flag, text, 100*value, value)
	case err == nil && value >= least && value <= most:
		return value, nil
	}
	return 0, fmt.Errorf("%s %q must be a percentage from %g%% to %g%%", flag, text, least, most)
}
