package placement

import (
	"fmt"
	"math/bits"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/gpuci/gpuci/internal/gpu/links"
	"github.com/gpuci/gpuci/internal/topology/env"
	"github.com/gpuci/gpuci/internal/topology/envdump"
	"github.com/gpuci/gpuci/internal/topology/ranks"
)

// wire returns n GPUs, perNUMA on each NUMA node, with the links and peer access that a function gives.
func wire(n, perNUMA int, pair func(a, b int) (links.Link, links.Peer)) *links.Matrix {
	m := &links.Matrix{}
	for b := range n {
		m.GPUs = append(m.GPUs, links.GPU{NUMA: links.Set{}.Add(b / perNUMA)})
		m.Links = append(m.Links, slices.Repeat([]links.Link{links.Self}, n))
		m.Peers = append(m.Peers, slices.Repeat([]links.Peer{links.PeerSelf}, n))
		for a := range b {
			m.Links[a][b], m.Peers[a][b] = pair(a, b)
			m.Links[b][a], m.Peers[b][a] = m.Links[a][b], m.Peers[a][b]
		}
	}
	return m
}

func uniform(n, perNUMA int, link links.Link, peer links.Peer) *links.Matrix {
	return wire(n, perNUMA, func(int, int) (links.Link, links.Peer) { return link, peer })
}

var (
	switched = uniform(8, 4, "NV18", links.PeerOK)
	bridged  = wire(4, 4, func(a, b int) (links.Link, links.Peer) {
		if a+b == 3 {
			return "NV4", links.PeerOK
		}
		return links.NODE, links.PeerOK
	})
	// cube has NVLink along its edges, and no peer access between other pairs.
	cube = wire(8, 4, func(a, b int) (links.Link, links.Peer) {
		if bits.OnesCount(uint(a^b)) == 1 {
			return "NV1", links.PeerOK
		}
		return links.PHB, links.PeerTopology
	})
	twoSockets = wire(8, 4, func(a, b int) (links.Link, links.Peer) {
		if a/4 == b/4 {
			return links.PIX, links.PeerOK
		}
		return links.SYS, links.PeerOK
	})
)

// newJob makes a Megatron job on copies of the machines.
func newJob(tb testing.TB, world int, sizes string, machines ...Machine) Job {
	tb.Helper()
	factors, err := ranks.ParseSizes(sizes)
	if err != nil {
		tb.Fatal(err)
	}
	var job Job
	if job.Layout, err = ranks.New(ranks.Config{Framework: "megatron", World: world, Factors: factors}); err != nil {
		tb.Fatal(err)
	}
	for _, m := range machines {
		if err := m.Validate(); err != nil {
			tb.Fatal(err)
		}
		job.Machines = append(job.Machines, &m)
	}
	return job
}

// verdictOf lists a result's findings and then its advice.
func verdictOf(r *Result) string {
	var all []string
	for _, f := range r.Findings {
		all = append(all, fmt.Sprint(f.Severity, ":", f.Code))
	}
	for _, advice := range r.Advice {
		all = append(all, "use:"+Mask(advice.Devices))
	}
	return strings.Join(all, " ")
}

func nodesOf(r *Result) string {
	var all []string
	for _, node := range r.Nodes {
		all = append(all, fmt.Sprint(node.Name, " ", node.Ranks, node.GPUs))
	}
	return strings.Join(all, "; ")
}

func TestVerdicts(t *testing.T) {
	for name, c := range map[string]struct {
		world   int
		sizes   string
		machine Machine
		want    string
	}{
		"a node for each tensor group":   {32, "tp=8,pp=2", Machine{Links: switched}, ""},
		"dp takes the far links":         {8, "tp=4", Machine{Links: twoSockets}, ""},
		"a ring need not use every pair": {8, "tp=8", Machine{Links: cube}, ""},
		"NVSwitch has no peer limit":     {16, "tp=16", Machine{Links: uniform(16, 8, "NV6", links.PeerOK)}, ""},
		"eight peers are allowed":        {9, "", Machine{Links: uniform(10, 10, links.PXB, links.PeerOK)}, ""},
		"nine are not":                   {10, "", Machine{Links: uniform(10, 10, links.PXB, links.PeerOK)}, "warning:peer-limit"},
		"tp above a node":                {16, "tp=16", Machine{Links: switched}, "warning:tensor-crosses-nodes"},
		"tp does not divide a node":      {24, "tp=3", Machine{GPUs: 8}, "warning:tensor-crosses-nodes"},
		"expert-tp above a node":         {16, "tp=2,expert-tp=16", Machine{GPUs: 8}, "warning:tensor-crosses-nodes"},
		"bridges":                        {4, "tp=2", Machine{Links: bridged}, "warning:tensor-crosses-islands use:0,3,1,2"},
		"bridges, reordered":             {4, "tp=2", Machine{Links: bridged, Devices: []int{0, 3, 1, 2}}, ""},
		"bridges, beyond help":           {4, "tp=4", Machine{Links: bridged}, "warning:tensor-crosses-islands"},
		"an idle GPU is better":          {2, "", Machine{Links: bridged}, "use:0,3"},
		"tp across sockets":              {8, "tp=8", Machine{Links: twoSockets}, "warning:spans-numa"},
		"tp across sockets needlessly":   {4, "tp=2", Machine{Links: twoSockets, Devices: []int{0, 4, 1, 5}}, "warning:spans-numa use:0,1,4,5"},
		"the only pair across sockets":   {2, "", Machine{Links: twoSockets, Devices: []int{3, 4}}, "warning:spans-numa"},
		"NUMA is nothing to NVLink":      {4, "tp=2", Machine{Links: switched, Devices: []int{0, 4, 1, 5}}, ""},
		"a hostfile has spare slots":     {8, "", Machine{Hosts: []string{"a", "b"}, Count: 2, RanksPerNode: 8}, ""},
		"no peer access":                 {2, "", Machine{Links: uniform(2, 2, links.PHB, links.PeerChipset)}, "warning:no-peer-access"},
		"only peer access is known":      {2, "", Machine{Links: &links.Matrix{GPUs: make([]links.GPU, 2), Peers: uniform(2, 2, "", links.PeerGPU).Peers}}, "warning:no-peer-access"},
		"too few nodes":                  {32, "tp=8", Machine{Count: 3, GPUs: 8}, "error:missing-rank"},
		"too many processes":             {16, "tp=8", Machine{Count: 3, RanksPerNode: 8}, "error:world-mismatch"},
		"more ranks than GPUs":           {8, "", Machine{GPUs: 4, RanksPerNode: 8}, "error:shared-gpu"},
		"a device twice":                 {2, "", Machine{Links: switched, Devices: []int{1, 1}}, "error:shared-gpu"},
		"more ranks than devices":        {4, "", Machine{RanksPerNode: 4, Devices: []int{0, 1}}, "error:local-rank-beyond-devices error:shared-gpu"},
	} {
		r := Check(newJob(t, c.world, c.sizes, c.machine))
		if got := verdictOf(r); got != c.want {
			t.Errorf("%s: got %q, want %q\n%+v", name, got, c.want, r.Findings)
		}
	}
}

func TestRanksOnMIGInstances(t *testing.T) {
	m := uniform(3, 3, links.Unknown, links.PeerUnknown)
	m.GPUs[2].UUID = "MIG-a"
	for world, want := range map[int]string{2: "", 3: "warning:mig-instances"} {
		if got := verdictOf(Check(newJob(t, world, "", Machine{Links: m}))); got != want {
			t.Errorf("world %d: got %q, want %q", world, got, want)
		}
	}
}

func TestNVLinkDomains(t *testing.T) {
	tray := []Machine{{Links: uniform(4, 2, "NV18", links.PeerOK)}}
	const crosses = "warning:tensor-crosses-nodes"
	for _, c := range []struct {
		world, domain int
		sizes         string
		machines      []Machine
		want          string
	}{
		{16, 0, "tp=16", tray, crosses},
		{16, 72, "tp=16", tray, ""},
		{16, 8, "tp=16", tray, crosses},
		{144, 72, "tp=8", tray, ""},
		{144, 72, "tp=16", tray, crosses},                                 // Ranks 64-79 are in two racks.
		{64, 72, "tp=64", []Machine{{GPUs: 4, RanksPerNode: 2}}, crosses}, // Idle GPUs fill the domain too.
		{144, 72, "tp=36", nil, ""},
		{144, 72, "tp=16", nil, crosses},
	} {
		job := newJob(t, c.world, c.sizes, c.machines...)
		job.NVLinkDomain = c.domain
		if got := verdictOf(Check(job)); got != c.want || job.CheckDomain() != nil {
			t.Errorf("world %d, %s, domain %d: got %q and %v, want %q", c.world, c.sizes, c.domain, got, job.CheckDomain(), c.want)
		}
	}
	for _, m := range []Machine{{GPUs: 16}, {Links: twoSockets}} {
		job := newJob(t, 16, "", m)
		if job.NVLinkDomain = 72; job.CheckDomain() == nil {
			t.Errorf("%+v makes a domain of 72", m)
		}
	}
}

func TestRanksFillNodesInOrder(t *testing.T) {
	for want, machines := range map[string][]Machine{
		"": nil,
		"node 0 [0 1 2 3] [0 1 2 3]; node 1 [4 5] [0 1]":           {{GPUs: 4}},
		"node 0 [0 1 2] [0 1 2]; node 1 [3 4 5] [0 1 2]":           {{GPUs: 4, Count: 2}},
		"w 0 [0 1 2] [3 1 2]; w 1 [3 4 5] [3 1 2]":                 {{Name: "w", Devices: []int{3, 1, 2}}},
		"head [0 1 2 3] [0 1 2 3]; node 1 [4] [0]; node 2 [5] [0]": {{Name: "head", GPUs: 4}, {GPUs: 4, RanksPerNode: 1}},
	} {
		if got := nodesOf(Check(newJob(t, 6, "", machines...))); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestEachGroupsConnection(t *testing.T) {
	r := Check(newJob(t, 8, "tp=2,pp=2", Machine{Links: bridged}, Machine{Links: uniform(4, 1, links.SYS, links.PeerChipset)}))
	got := map[string][]*Class{}
	for _, report := range r.Kinds {
		got[report.Kind.Name] = report.Classes
	}
	for kind, want := range map[string][]*Class{
		"pp": {{Connection{Nodes: 2}, []int{0, 1, 2, 3}}},
		"tp": {
			{Connection{Nodes: 1, Link: links.NODE, Islands: 2}, []int{0, 2}},
			{Connection{Nodes: 1, Link: links.SYS, NUMAPairs: 1, NoPeerPairs: 1}, []int{4, 6}},
		},
		"tp-pp": {{Connection{Nodes: 2, Link: links.SYS, Islands: 2, NUMAPairs: 1, NoPeerPairs: 1}, []int{0, 2}}},
	} {
		if diff := cmp.Diff(want, got[kind]); diff != "" {
			t.Errorf("%s (-want +got):\n%s", kind, diff)
		}
	}
}

// launched returns the torchrun environments of four ranks, dealt in turn to hosts a and b.
func launched(extra ...string) *env.Job {
	var dumps []envdump.Dump
	for rank := range 4 {
		text := fmt.Sprintf("RANK=%d WORLD_SIZE=4 LOCAL_RANK=%d HOSTNAME=%c MASTER_ADDR=a MASTER_PORT=1", rank, rank/2, 'a'+rank%2)
		dumps = append(dumps, envdump.FromEntries(fmt.Sprint("p", rank), append(strings.Fields(text), extra...)))
	}
	return env.Read(dumps, env.Options{})
}

func TestEnvironmentsPlaceTheRanks(t *testing.T) {
	for _, c := range []struct {
		world             int
		sizes             string
		environment       *env.Job
		machines          []Machine
		nodes, faultTally string
	}{
		{4, "tp=2", launched(), nil, "a [0 2] [0 1]; b [1 3] [0 1]", "warning:tensor-crosses-nodes"},
		{4, "", launched("CUDA_VISIBLE_DEVICES=1,2"), []Machine{{Links: bridged, Devices: []int{3, 0}}}, "a [0 2] [1 2]; b [1 3] [1 2]", ""},
		{4, "", launched(), []Machine{{Links: bridged, Devices: []int{3, 0}}}, "a [0 2] [3 0]; b [1 3] [3 0]", ""},
		{4, "", launched(), []Machine{{Name: "b", Devices: []int{6, 7}}, {Name: "a"}}, "a [0 2] [0 1]; b [1 3] [6 7]", ""},
		{4, "", launched(), []Machine{{Devices: []int{1, 1}}}, "a [0 2] [1 1]; b [1 3] [1 1]", "error:shared-gpu"},
		{4, "", launched(), []Machine{{Devices: []int{1}}}, "a [0] [1]; b [1] [1]", "error:local-rank-beyond-devices"},
		{4, "", launched(), []Machine{{GPUs: 1}}, "a [0] [0]; b [1] [0]", "error:local-rank-beyond-devices"},
		{8, "", launched(), nil, "", "error:world-mismatch"},
	} {
		job := newJob(t, c.world, c.sizes, c.machines...)
		job.Environment = c.environment
		if r := Check(job); nodesOf(r) != c.nodes || verdictOf(r) != c.faultTally {
			t.Errorf("got %q with %q, want %q with %q", nodesOf(r), verdictOf(r), c.nodes, c.faultTally)
		}
	}
}

func TestExpectedLocalRanks(t *testing.T) {
	job := newJob(t, 4, "tp=2")
	job.Expected = []Expectation{{job.Layout.Busy()[0], []Cell{{0, 0}, {1, 0}, {2, 1}, {3, 1}}}}
	const want = "rank 1 has tp local rank 1, but the table expects 0; it differs for 2 ranks: 1-2"
	if r := Check(job); verdictOf(r) != "error:unexpected-local-rank" || r.Findings[0].Message != want {
		t.Errorf("got %+v", r.Findings)
	}
	job.Expected = OnlyRank(job.Expected, 3)
	if r := Check(job); len(r.Findings) > 0 {
		t.Errorf("rank 3 alone: got %+v", r.Findings)
	}
}

func TestARefusedOrderIsAnErrorOnlyWithExperts(t *testing.T) {
	for axis, want := range map[string]string{"cp": "warning:order-refused", "ep": "error:order-refused"} {
		layout, err := ranks.New(ranks.Config{Framework: "megatron", World: 8, Factors: []ranks.Factor{{Axis: "pp", Size: 2}, {Axis: axis, Size: 2}}, Order: "cp-ep-pp-dp"})
		if err != nil {
			t.Fatal(err)
		}
		if got := verdictOf(Check(Job{Layout: layout})); got != want {
			t.Errorf("%s=2: got %q, want %q", axis, got, want)
		}
	}
}

func TestMachinesThatContradictThemselves(t *testing.T) {
	for want, m := range map[string]Machine{
		"its matrix has 4": {Links: bridged, GPUs: 8},
		"last is GPU 3":    {Links: bridged, Devices: []int{4}},
		"limit of 256":     {GPUs: 257},
		"limit of 1048576": {Count: 1 << 30},
	} {
		if err := m.Validate(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestAdviceFindsEveryHiddenIsland(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		tp := rapid.SampledFrom([]int{2, 4}).Draw(rt, "tp")
		order := rapid.Permutation(sequence(8)).Draw(rt, "wiring")
		m := wire(8, 8, func(a, b int) (links.Link, links.Peer) {
			if order[a]/tp == order[b]/tp {
				return "NV2", links.PeerOK
			}
			return rapid.SampledFrom([]links.Link{links.PIX, links.NODE}).Draw(rt, "link"), links.PeerOK
		})
		sizes := fmt.Sprint("pp=2,tp=", tp)
		r := Check(newJob(t, 32, sizes, Machine{Links: m}))
		if len(r.Advice) > 0 {
			r = Check(newJob(t, 32, sizes, Machine{Links: m, Devices: r.Advice[0].Devices}))
		}
		if len(r.Findings) > 0 {
			rt.Fatalf("after following any advice: %+v", r.Findings)
		}
	})
}
