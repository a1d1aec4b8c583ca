package health

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/gpuci/gpuci/internal/finding"
	"github.com/gpuci/gpuci/internal/phrase"
)

// An inactive NVLink is no fault in itself. A PCIe card with no bridge has only inactive links, a
// bridged H100 uses 12 of its 18, and a virtual machine with half of a board has links that lead
// nowhere. So a card is compared with the baseline, and then with its best sibling: the card of the
// same model that has the most active links. Some examples, as active links per card:
//
//	18 18 18 16 on switches    error: every card on a switch is wired alike
//	16 16 16 16 on switches    warning, if they also have inactive links: perhaps a switch is dead
//	12 12 11 11 direct         error: the first card shows that all 12 can be active
//	 8  8  8  0 direct         error: cards with several peers sit on one board, unless they are NVL cards
//	 8  8       direct, of 12  warning for an A100 or H100 PCIe card: one of its three bridges is loose
//	12 12  0    direct         healthy: a bridged pair, and a card with no bridge
//	 5  5  4  4 direct, of 6   healthy: half of an eight-card V100 board

const nvlinkRemedy = "see `nvidia-smi nvlink --status` and the Xid lines in `dmesg`; reset the cards or reboot, and reseat the card or its bridges if the links stay down"

func (j *checker) links(g *GPU) {
	saved := j.saved(g)
	if saved != nil && !j.model(g, saved) {
		saved = nil
	}
	j.pcie(g, saved)
	// MIG mode switches a card's NVLinks off.
	if !g.MIG && !g.NVLinks.Unknown && (saved == nil || !j.nvlinksAgainstBaseline(g, saved)) {
		j.nvlinksAgainstSiblings(g)
	}
}

func (j *checker) siblings(g *GPU) []*GPU {
	return j.machine.where(func(other *GPU) bool { return other != g && other.Name == g.Name && other.Error == "" && !other.MIG })
}

// nvlinksAgainstBaseline reports links that the card has lost, and returns whether there are any.
func (j *checker) nvlinksAgainstBaseline(g, saved *GPU) bool {
	if g.NVLinks.Active < saved.NVLinks.Active {
		j.add(finding.Error, finding.NVLinkDown, g, nvlinkRemedy, "it has %s, but %d in the baseline", activeLinks(g), saved.NVLinks.Active)
		return true
	}
	var lost []string
	for _, peer := range j.machine.where(func(other *GPU) bool { return other != g && other.Error == "" && !other.MIG }) {
		savedPeer := j.saved(peer)
		// A peer with fewer links than it had is the one at fault, and gets its own finding.
		if savedPeer == nil || peer.NVLinks.Active < savedPeer.NVLinks.Active {
			continue
		}
		if now, before := g.mostNVLinksTo(peer), saved.NVLinksTo(savedPeer); now < before {
			lost = append(lost, fmt.Sprintf("%d to GPU %d in place of %d", now, peer.Index, before))
		}
	}
	if len(lost) > 0 {
		j.add(finding.Error, finding.NVLinkDown, g, nvlinkRemedy, "it has fewer NVLinks than in the baseline: %s", phrase.List(lost))
	}
	return len(lost) > 0
}

// mostNVLinksTo is like NVLinksTo, but allows for links whose other end the driver does not name.
func (g *GPU) mostNVLinksTo(other *GPU) int {
	return g.NVLinksTo(other) + min(g.NVLinks.toUnknownEnd(), other.NVLinks.toUnknownEnd())
}

func (l NVLinks) toUnknownEnd() int {
	count := l.Active - l.ToSwitch
	for _, links := range l.ToBusID {
		count -= links
	}
	return count
}

func (j *checker) nvlinksAgainstSiblings(g *GPU) {
	siblings := j.siblings(g)
	best := slices.MaxFunc(append(siblings, g), func(a, b *GPU) int { return cmp.Compare(a.NVLinks.Active, b.NVLinks.Active) })
	switch own := g.NVLinks; {
	case g.hasFewerNVLinksThan(best.NVLinks):
		j.add(finding.Error, finding.NVLinkDown, g, nvlinkRemedy, "it has %s, but GPU %d of the same model has %d", activeLinks(g), best.Index, best.NVLinks.Active)
	case own.ToSwitch > 0 && own.Inactive > 0:
		j.add(finding.Warning, finding.NVLinkDown, g, nvlinkRemedy, "it is on an NVSwitch, and %d of its %d NVLinks are inactive", own.Inactive, own.Active+own.Inactive)
	case own.Active > 0 && own.Active < threeBridges && own.Inactive > 0 && g.takesThreeBridges():
		j.add(finding.Warning, finding.NVLinkDown, g, nvlinkRemedy, "it has %s, but with all three bridges this model has %d", activeLinks(g), threeBridges)
	case best.NVLinks.Active == 0 && own.Inactive > 0 && len(siblings) > 0 && g.builtForNVLink():
		j.add(errorIf(g.Fabric.State == FabricCompleted), finding.NVLinkDown, g, nvlinkRemedy, "all its NVLinks are inactive, although this model sits on an NVLink board")
	}
}

// hasFewerNVLinksThan reports whether the card has fewer active links than its best sibling in a way that the
// machine's design does not explain.
func (g *GPU) hasFewerNVLinksThan(best NVLinks) bool {
	own := g.NVLinks
	gap := best.Active - own.Active
	switch {
	case gap == 0:
		return false
	case best.ToSwitch > 0:
		return true
	case own.Inactive == 0:
		return false
	case own.Active == 0:
		return len(best.ToBusID) > 1 && !strings.HasSuffix(g.Name, " NVL") // The H200 NVL has a bridge for four cards.
	}
	return best.Inactive == 0 || gap > 1
}

// builtForNVLink reports whether the card is known to be a module on a board, which needs no
// bridge. The H100's module is the one whose name ends in HBM3.
func (g *GPU) builtForNVLink() bool {
	return g.Fabric.State != "" || strings.Contains(g.Name, "SXM") || strings.HasSuffix(g.Name, "HBM3")
}

// threeBridges is the number of NVLinks that join a fully bridged pair of A100 or H100 cards.
const threeBridges = 12

func (g *GPU) takesThreeBridges() bool {
	isCard := strings.Contains(strings.ToUpper(g.Name), "PCIE") || strings.HasSuffix(g.Name, " NVL")
	return isCard && (strings.Contains(g.Name, "A100") || strings.Contains(g.Name, "H100"))
}

func activeLinks(g *GPU) string { return phrase.Plural(g.NVLinks.Active, "active NVLink") }

// pcie judges only the link's width, because an idle card lowers its generation to save power.
func (j *checker) pcie(g, saved *GPU) {
	const remedy = "reseat the card or its riser; if the slot is narrow by design, give a baseline or ignore this code"
	if g.PCIeLanes == 0 {
		return
	}
	if saved != nil && saved.PCIeLanes > 0 {
		if g.PCIeLanes < saved.PCIeLanes {
			j.add(finding.Error, finding.PCIeNarrow, g, "reseat the card or its riser", "its PCIe link is x%d, but x%d in the baseline", g.PCIeLanes, saved.PCIeLanes)
		}
		return
	}
	if g.PCIeLanes >= g.MaxPCIeLanes {
		return
	}
	// Desktop boards have slots of several widths, and the slots of an NVSwitch board are all alike.
	siblings := j.siblings(g)
	if i := slices.IndexFunc(siblings, func(other *GPU) bool { return other.PCIeLanes > g.PCIeLanes }); i >= 0 && !strings.Contains(g.Name, "GeForce") {
		j.add(errorIf(g.NVLinks.ToSwitch > 0), finding.PCIeNarrow, g, remedy,
			"its PCIe link is x%d, but GPU %d of the same model has x%d", g.PCIeLanes, siblings[i].Index, siblings[i].PCIeLanes)
	}
}
