package bandwidth

import (
	"fmt"
	"slices"
)

// findings explains the card's judged figures, with one finding for each series and verdict.
func (c *Card) findings() []Finding {
	var findings []Finding
	add := func(verdict Verdict, message string) {
		findings = append(findings, Finding{Verdict: verdict, Cards: []int{c.ID}, Message: c.String() + ": " + message})
	}
	for _, mismatch := range c.Mismatches {
		add(Corrupt, "wrong data at "+mismatch.String())
	}
	for _, text := range c.Errors {
		add(Inconclusive, "not measured to the end: "+text)
	}
	order, members := c.bySeries()
	for _, key := range order {
		for _, verdict := range []Verdict{Slow, Inconclusive} {
			if message := describe(key, members[key], verdict); message != "" {
				add(verdict, message)
			}
		}
	}
	if len(c.Errors) == 0 && !slices.ContainsFunc(c.All(), func(m *Measurement) bool { return m.Floor != nil }) {
		add(Inconclusive, "no figure could be judged: "+c.whyUnjudged())
	}
	return findings
}

func (c *Card) whyUnjudged() string {
	switch {
	case !slices.ContainsFunc(c.All(), (*Measurement).steady):
		return fmt.Sprintf("%s of scratch memory is too little to measure more than the cache", FormatBytes(c.ScratchBytes))
	case c.PeakGBs == 0:
		return "the driver gives no rated peak, and there is no baseline or other card of this model"
	}
	return "--gate names nothing that this card can be compared with"
}

// describe sums up the measurements of a series that have a verdict by the worst of them.
func describe(key series, measurements []*Measurement, verdict Verdict) string {
	failed := slices.DeleteFunc(slices.Clone(measurements), func(m *Measurement) bool { return m.Verdict != verdict })
	if len(failed) == 0 {
		return ""
	}
	worst := slices.MinFunc(failed, ByRate)
	subject := worst.String()
	if key.reference {
		subject = fmt.Sprintf("reference %s at %s", worst.Test, worst.Chunk)
	}
	message := subject + ": " + worst.explain()
	if len(measurements) > 1 {
		message += fmt.Sprintf("; %d of %d such figures are %s", len(failed), len(measurements), verdict)
	}
	return message
}

// explain says why a figure that has a floor is not healthy.
func (f *Figure) explain() string {
	floor := fmt.Sprintf("the floor of %.1f (%s)", f.Floor.GBs, f.Floor.Basis)
	switch {
	case f.Rate.Low >= f.Floor.GBs:
		return fmt.Sprintf("%.1f GB/s is above the rated peak, so the timer or the rating is wrong", f.Rate.Median)
	case f.Rate.High >= f.Floor.GBs:
		return fmt.Sprintf("%.1f to %.1f GB/s lies on both sides of %s", f.Rate.Low, f.Rate.High, floor)
	case f.Verdict == Inconclusive:
		return fmt.Sprintf("%.1f GB/s is below %s, but another process is using the card", f.Rate.Median, floor)
	}
	return fmt.Sprintf("%.1f GB/s is below %s", f.Rate.Median, floor)
}

func (l *Link) findings() []Finding {
	var findings []Finding
	add := func(verdict Verdict, message string) {
		findings = append(findings, Finding{Verdict: verdict, Cards: l.Cards(), Message: l.String() + ": " + message})
	}
	for _, mismatch := range l.Mismatches {
		add(Corrupt, "wrong data at "+mismatch.String())
	}
	switch {
	case l.Error != "":
		add(Inconclusive, "not measured: "+l.Error)
	case l.Verdict == Slow && l.Route == ThroughHost:
		add(Slow, l.explain()+"; it goes through the host, because "+l.Reason)
	case l.Verdict == Slow || l.Verdict == Inconclusive:
		add(l.Verdict, l.explain())
	}
	return findings
}
