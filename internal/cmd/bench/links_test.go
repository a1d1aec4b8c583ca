package bench

import (
	"fmt"
	"slices"
	"testing"

	"github.com/gpuci/gpuci/internal/bench/bandwidth"
	"github.com/gpuci/gpuci/internal/exit"
	"github.com/gpuci/gpuci/internal/testing/testenv"
)

func TestASubsetOfCardsKeepsItsIDs(t *testing.T) {
	m := newMachine(t, "4x32MiB"+small, testenv.Links("NV2"))
	report := m.report(exit.OK, "--device 3,1 -t none")
	uuids := m.UUIDs()
	for i, id := range []int{3, 1} {
		if card := report.Cards[i]; card.ID != id || card.UUID != uuids[id] {
			t.Errorf("card %d is %s, %s", i, card, card.UUID)
		}
	}
	// The model gives a link 80% of its rating.
	const pcie, nvlink = 25.2, 40
	want := map[string]float64{
		"host -> GPU 3": pcie, "GPU 3 -> host": pcie, "host <-> GPU 3": 2 * pcie,
		"host -> GPU 1": pcie, "GPU 1 -> host": pcie, "host <-> GPU 1": 2 * pcie,
		"GPU 3 -> GPU 1": nvlink, "GPU 1 -> GPU 3": nvlink, "GPU 3 <-> GPU 1": 2 * nvlink,
	}
	for _, link := range report.Links {
		wantNear(t, link, link.Rate.Median, want[link.String()])
		wantNear(t, link, link.PercentOfPeak, 80)
	}
	if used := m.Record().Holdings; len(report.Links) != len(want) || len(used) != 2 || used[0].Card+used[1].Card != 4 {
		t.Errorf("the links are %v, and the cards in use %+v", report.Links, used)
	}
	m.wantReleased()
	testenv.WantText(t, m.run(exit.Usage, "--devices 1,4").Stderr, "--devices: there is no GPU 4")
}

func TestEachPairSaysItsRouteAndWhy(t *testing.T) {
	m := newMachine(t, "3x32MiB"+small)
	m.SetFaults("no-peer card=0 peer=2", "refuse-peer card=2 peer=1")
	report := m.report(exit.OK, "-t none --links peer")
	reasons := map[int]string{1: "peer access is enabled", 2: "the driver offers no peer access", 3: "CUDA_ERROR_TOO_MANY_PEERS"}
	for _, link := range report.Links {
		pair := link.Cards()[0] + link.Cards()[1]
		route, rate := bandwidth.ThroughHost, 12.6
		if pair == 1 {
			route, rate = bandwidth.Direct, 25.2
		}
		if link.BothWays {
			rate *= 2
		}
		testenv.WantText(t, string(link.Route)+": "+link.Reason, string(route), reasons[pair])
		wantNear(t, link, link.Rate.Median, rate) // So the route is the one that the driver took.
	}
	if len(report.Links) != 9 {
		t.Errorf("the links are %v", report.Links)
	}
	m.wantReleased()
}

func TestMoreCardsThanACardHasPeersAllGoDirect(t *testing.T) {
	report := newMachine(t, "10x32MiB"+small).report(exit.OK, "-t none --links peer --link-size 4KiB -l 1")
	staged := slices.ContainsFunc(report.Links, func(l *bandwidth.Link) bool { return l.Route != bandwidth.Direct })
	if staged || len(report.Links) != 3*45 {
		t.Errorf("of %d links, some go through the host: %t", len(report.Links), staged)
	}
}

func TestLinkFaults(t *testing.T) {
	for fault, c := range map[testenv.Fault]struct {
		links    string
		status   int
		verdicts []bandwidth.Verdict
		text     []string
	}{
		"refuse-peer":                            {"peer", exit.No, []bandwidth.Verdict{slow, slow}, []string{"GPU 0 -> GPU 1", "it goes through the host, because GPU 0 could not enable"}},
		"slow call=copy-peer factor=0.2":         {"peer", exit.No, []bandwidth.Verdict{slow, slow}, []string{"30% of the rated 100.0"}},
		"pcie card=1 width=4":                    {"host", exit.No, []bandwidth.Verdict{healthy, slow}, []string{"host -> GPU 1", "narrowed to generation 4 x4"}},
		"flip card=1 call=copy-peer offset=8B":   {"peer", exit.Corrupt, []bandwidth.Verdict{corrupt, corrupt}, []string{"GPU 0 -> GPU 1: wrong data at offset 8 "}},
		"flip card=0 call=copy-host offset=1MiB": {"host", exit.Corrupt, []bandwidth.Verdict{corrupt, healthy}, []string{"host -> GPU 0: wrong data at offset 1048576 "}},
		"fail call=cuMemcpyPeer":                 {"peer", exit.NoAnswer, []bandwidth.Verdict{inconclusive, inconclusive}, []string{"not measured: cuMemcpyPeerAsync"}},
		"fail call=cuDeviceCanAccessPeer":        {"peer", exit.NoAnswer, []bandwidth.Verdict{inconclusive, inconclusive}, []string{"not measured: cuDeviceCanAccessPeer"}},
	} {
		t.Run(string(fault), func(t *testing.T) {
			m := newMachine(t, "2x32MiB"+small, testenv.Links("NV4"))
			m.SetFaults(fault)
			report := m.report(c.status, fmt.Sprintf("-t none --links %s --link-size 5MiB -o page.html", c.links))
			testenv.WantText(t, wantVerdicts(t, report, c.verdicts...), c.text...)
			m.wantReleased()
		})
	}
}

func TestLinkBuffersThatDoNotFitNameTheirFlag(t *testing.T) {
	m := newMachine(t, "32MiB"+small)
	testenv.WantText(t, wantVerdicts(t, m.report(exit.NoAnswer, "-t none --link-size 1GiB"), inconclusive), "--link-size 1GiB")
	m.wantReleased()
}

func TestIDsAreThoseOfTheDeviceMask(t *testing.T) {
	m := newMachine(t, "3x32MiB"+small, "CUDA_VISIBLE_DEVICES=2")
	cards := m.report(exit.OK, "-t none --links none").Cards
	if len(cards) != 1 || cards[0].ID != 0 || slices.Index(m.UUIDs(), cards[0].UUID) != 2 {
		t.Errorf("the cards are %v", cards)
	}
	testenv.WantText(t, m.run(exit.Usage, "-d 2").Stderr, `CUDA_VISIBLE_DEVICES is "2"`)
}
