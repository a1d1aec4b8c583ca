package bandwidth

import (
	"fmt"
	"slices"

	"github.com/gpuci/gpuci/internal/finding"
	"github.com/gpuci/gpuci/internal/gpu/health"
)

// Finding is a finding.Finding in the form that the bench's reports store.
type Finding struct {
	// Verdict is what the finding makes of its cards. It is Healthy for a warning.
	Verdict Verdict      `json:"verdict"`
	Cards   []int        `json:"cards"` // their ids in the run
	Message string       `json:"message"`
	Code    finding.Code `json:"code,omitempty"`
	Remedy  string       `json:"remedy,omitempty"`
}

// The next steps after the findings of a measurement.
const (
	wrongDataRemedy  = "take the card out of service, and confirm the fault with `dcgmi diag -r 3`"
	slowMemoryRemedy = "see the clocks and their limits in `nvidia-smi -q -d CLOCK,PERFORMANCE`; `nvidia-smi -rgc` and `-rmc` unlock them"
	slowLinkRemedy   = "compare `nvidia-smi topo -m` and `nvidia-smi -q -d PCIE` with a healthy machine's, and see `nvidia-smi nvlink --status`"
	failedRemedy     = "look for Xid lines in `dmesg`, and run again"
	unclearRemedy    = "run again while nothing else uses the card, with a larger --sample-budget or a --baseline"
	pciePeerRemedy   = "switch off ACS on the PCIe switches (`lspci -vvv | grep ACSCtl` shows SrcValid+ where it is on), " +
		"and switch off the IOMMU or boot with iommu=pt; until then, NCCL_P2P_DISABLE=1 avoids peer copies"
)

func newFinding(code finding.Code, cards []int, message, remedy string) Finding {
	return Finding{Verdict: verdictOfCode(code), Cards: cards, Message: message, Code: code, Remedy: remedy}
}

// Shared returns the report's findings and warnings, silenced or not, in the form that all of
// gpuci's checks share.
func (r *Report) Shared() finding.List {
	var list finding.List
	for _, f := range slices.Concat(r.Findings, r.Warnings, r.Silenced) {
		shared := finding.Finding{Severity: finding.Error, Code: f.Code, Message: f.Message, Remedy: f.Remedy}
		if f.Verdict == Healthy {
			shared.Severity = finding.Warning
		}
		for _, card := range r.Cards {
			if card.Index != nil && slices.Contains(f.Cards, card.ID) {
				shared.GPUs = append(shared.GPUs, *card.Index)
			}
		}
		list = append(list, shared)
	}
	return list
}

// healthFindings returns the driver's failures to start, and the faults that NVML reports for the cards.
func (r *Report) healthFindings(expected health.Expected) []Finding {
	shared := r.StartUp
	if r.Machine != nil {
		shared = slices.Concat(shared, health.Judge(r.Machine, expected))
	}
	var findings []Finding
	for _, s := range shared {
		f := newFinding(s.Code, []int{}, s.Message, s.Remedy)
		if s.Severity == finding.Warning {
			f.Verdict = Healthy
		}
		for _, index := range s.GPUs {
			if card := r.CardAt(index); card != nil {
				f.Cards = append(f.Cards, card.ID)
				if card.ID != index {
					f.Message += fmt.Sprintf(" (nvidia-smi's GPU %d is GPU %d in this run)", index, card.ID)
				}
			}
		}
		findings = append(findings, f)
	}
	return findings
}

// findings explains the card's judged figures, with one finding for each series and verdict.
func (c *Card) findings() []Finding {
	var findings []Finding
	add := func(code finding.Code, message, remedy string) {
		findings = append(findings, newFinding(code, []int{c.ID}, c.String()+": "+message, remedy))
	}
	for _, mismatch := range c.Mismatches {
		add(finding.WrongData, "wrong data at "+mismatch.String(), wrongDataRemedy)
	}
	for _, text := range c.Errors {
		add(finding.NotMeasured, "not measured to the end: "+text, failedRemedy)
	}
	order, members := c.bySeries()
	for _, key := range order {
		if message := describe(key, members[key], Slow); message != "" {
			add(finding.SlowMemory, message, slowMemoryRemedy)
		}
		if message := describe(key, members[key], Inconclusive); message != "" {
			add(finding.UnclearRate, message, unclearRemedy)
		}
	}
	if len(c.Errors) == 0 && !slices.ContainsFunc(c.All(), func(m *Measurement) bool { return m.Floor != nil }) {
		add(finding.UnclearRate, "no figure could be judged: "+c.whyUnjudged(), unclearRemedy)
	}
	return findings
}

// Healthy cards read at 84% of their rated peak or more. Writes and copies reach less: a healthy
// A100 copies at 79%.
const (
	usualReadPercent  = 84
	usualWritePercent = 75
)

// lowBandwidth warns of the lowest figure that passes its floor, yet is below what healthy cards reach.
func (c *Card) lowBandwidth() []Finding {
	usual := func(m *Measurement) float64 {
		if m.Test == Read {
			return usualReadPercent
		}
		return usualWritePercent
	}
	low := slices.DeleteFunc(c.All(), func(m *Measurement) bool {
		return !m.Tuned || m.Verdict != Healthy || 100*m.Rate.High >= usual(m)*c.PeakGBs
	})
	if len(low) == 0 {
		return nil
	}
	worst := slices.MinFunc(low, ByRate)
	message := fmt.Sprintf("%s: %s: %.1f GB/s is %.1f%% of the rated peak, and healthy cards reach %.0f%% or more",
		c, worst, worst.Rate.Median, worst.Rate.PercentOf(c.PeakGBs), usual(worst))
	return []Finding{{Verdict: Healthy, Cards: []int{c.ID}, Message: message, Code: finding.LowBandwidth, Remedy: slowMemoryRemedy}}
}

func (c *Card) whyUnjudged() string {
	switch {
	case !slices.ContainsFunc(c.All(), (*Measurement).measuresMemory):
		return fmt.Sprintf("%s of scratch memory is too little to measure more than the cache", FormatBytes(c.ScratchBytes))
	case c.PeakGBs == 0:
		return "the driver gives no rated peak, and there is no baseline or other card of this model"
	}
	return "--gate names nothing that this card can be compared with"
}

// describe explains the slowest of a series' measurements that have the given verdict. It returns "" if none has.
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
	add := func(code finding.Code, message, remedy string) {
		findings = append(findings, newFinding(code, l.Cards(), l.String()+": "+message, remedy))
	}
	// A chipset that misroutes peer copies makes them hang or lose their data, on sound cards.
	pciePeers := len(l.Cards()) == 2 && l.Route == Direct && l.Medium != NVLink
	for _, mismatch := range l.Mismatches {
		if pciePeers {
			add(finding.WrongData, "wrong data at "+mismatch.String(), "if only peer copies go wrong, "+pciePeerRemedy)
		} else {
			add(finding.WrongData, "wrong data at "+mismatch.String(), wrongDataRemedy)
		}
	}
	const hang = "peer copies hang, although each card's own memory works; likely cause: "
	switch {
	case l.PeerHang && pciePeers:
		add(finding.PeerCopyHang, hang+"ACS or the IOMMU redirects PCIe traffic between the cards", pciePeerRemedy)
	case l.PeerHang:
		add(finding.PeerCopyHang, hang+"a failed NVLink, or a fabric that is not set up",
			"look for Xid and SXid lines in `dmesg`, and check the fabric manager; in a virtual machine, check ACS and the IOMMU too")
	case l.Error != "":
		add(finding.NotMeasured, "not measured: "+l.Error, failedRemedy)
	case l.Verdict == Slow && l.Route == ThroughHost:
		add(finding.SlowLink, l.explain()+"; it goes through the host, because "+l.Reason, slowLinkRemedy)
	case l.Verdict == Slow:
		add(finding.SlowLink, l.explain(), slowLinkRemedy)
	case l.Verdict == Inconclusive:
		add(finding.UnclearRate, l.explain(), unclearRemedy)
	}
	return findings
}
