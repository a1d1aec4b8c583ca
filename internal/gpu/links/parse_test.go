package links

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/gpuci/gpuci/internal/document"
)

// fixtures gives each file's pairs by label, then its last GPU's CPUs and NUMA nodes.
var fixtures = map[string]string{
	"pairs.txt":      "6 map[NV12:3 PXB:4 SYS:8] 16-31,48-63/1",
	"old-driver.txt": "3 map[PIX:1 SYS:2] 8-15/",
	"twelve.txt":     "12 map[NV6:66] 0,2,4,6/0-1",
	"single.txt":     "1 map[] /",
	"no-numa.txt":    "2 map[PHB:1] 0-11/",
	"peers.txt":      "6 map[CNS:8 OK:7] /",
}

func fixture(tb testing.TB, name string) string {
	tb.Helper()
	data, err := os.ReadFile("testdata/" + name)
	if err != nil {
		tb.Fatal(err)
	}
	return string(data)
}

func mustParse(tb testing.TB, text string) *Matrix {
	tb.Helper()
	m, err := Parse("paste", []byte(text))
	if err != nil {
		tb.Fatalf("%v, in:\n%s", err, text)
	}
	return m
}

func summary(m *Matrix) string {
	counts := map[string]int{}
	for a := range m.GPUs {
		for b := range a {
			if m.Links != nil {
				counts[string(m.Link(a, b))]++
			} else {
				counts[string(m.Peer(a, b))]++
			}
		}
	}
	last := m.GPUs[len(m.GPUs)-1]
	return fmt.Sprintf("%d %v %v/%v", len(m.GPUs), counts, last.CPUs, last.NUMA)
}

func TestFixtures(t *testing.T) {
	for name, want := range fixtures {
		if got := summary(mustParse(t, fixture(t, name))); got != want {
			t.Errorf("%s: got %s, want %s", name, got, want)
		}
	}
}

func replace(pattern, with string) func(string) string {
	re := regexp.MustCompile(pattern)
	return func(text string) string { return re.ReplaceAllString(text, with) }
}

// pastes are what terminals, editors and web pages do to the output.
var pastes = map[string]func(string) string{
	"underlined header":    replace(`\A(\s*)(.*)`, "$1\x1b[4m$2\x1b[0m"),
	"escape lost":          replace(`\A(\s*)(.*)`, "$1[4m$2[0m"),
	"escape replaced":      replace(`\A(\s*)(.*)`, "$1\ufffd[4m$2\ufffd[0m"),
	"indent lost":          replace(`(?m)^[ \t]+`, ""),
	"single spaces":        replace(`[ \t]+`, " "),
	"doubled tabs":         replace(`\t`, "\t\t"),
	"no-break spaces":      replace(`[ \t]`, "\u00a0"),
	"escaped tabs":         replace(`\t`, `\t`),
	"glued cells":          replace(`(SYS|PXB|NODE|PIX|NV\d+|OK|CNS)[ \t]+([A-Z])`, "$1$2"),
	"glued header":         replace(`(GPU\d+|NIC\d)[ \t]+(GPU\d|NIC|CPU)`, "$1$2"),
	"glued affinity":       replace(`(SYS|NODE|PHB)[ \t]+(\d)`, "$1$2"),
	"CRLF":                 replace(`\n`, "\r\n"),
	"byte-order mark":      replace(`\A`, "\ufeff"),
	"blank lines":          replace(`\n`, "\n\n"),
	"quoted":               replace(`(?m)^`, "> "),
	"log prefix":           replace(`(?m)^`, "2024-05-01T10:00:00Z [rank0]: "),
	"no legend":            replace(`(?s)\nLegend.*`, ""),
	"no last newline":      replace(`(?s)\s*(Legend.*)?\z`, ""),
	"Markdown table":       replace(`\t| {2,}`, " | "),
	"wrapped by terminal":  replace(`(?m)^(.{24,}?)[ \t]+`, "$1\n"),
	"amid a report":        replace(`(?s)\A.*`, "GPU 0: NVIDIA A100\nGPU0 is slow.\n```\n$$ nvidia-smi topo -m\n$0\n```\nCould GPU1 be at fault?\n"),
	"after a label":        replace(`\A\s*`, "GPU Topology: "),
	"pasted twice":         replace(`(?s)\A.*`, "$0\n$0"),
	"trailing white space": replace(`\n`, "    \t\n"),
}

func TestPastesReadAsTheOriginal(t *testing.T) {
	for name := range fixtures {
		original := fixture(t, name)
		for how, paste := range pastes {
			t.Run(name+"/"+how, func(t *testing.T) {
				if diff := cmp.Diff(mustParse(t, original), mustParse(t, paste(original))); diff != "" {
					t.Errorf("(-want +got):\n%s\nin:\n%s", diff, paste(original))
				}
			})
		}
	}
}

func TestAffinity(t *testing.T) {
	for _, c := range []struct{ header, row, want string }{
		{"", "NV2", "/"},
		{"CPU Affinity", "NV2\t5", "5/"},
		{"CPU Affinity", "NV2\t0-7\t61 degrees", "0-7/"},
		{"CPU Affinity\tNUMA Affinity", "NV2\t\t1", "/1"},
		{"CPU Affinity\tNUMA Affinity", "NV2\tN/A\tN/A", "/"},
		{"CPU Affinity\tNUMA Affinity\tGPU NUMA ID", "NV2\t0-71\t0,2-9\t\t2", "0-71/0,2-9"},
		{"CPU Affinity\tNUMA Affinity", "NV224-47\t1", "24-47/1"},
	} {
		m := mustParse(t, "GPU0 GPU1 "+c.header+"\nGPU0 X "+c.row+"\nGPU1 NV2 X\n")
		if got := fmt.Sprintf("%v/%v", m.GPUs[0].CPUs, m.GPUs[0].NUMA); got != c.want || m.Link(0, 1) != "NV2" {
			t.Errorf("row %q: got %s and %s, want NV2 and %s", c.row, m.Link(0, 1), got, c.want)
		}
	}
}

func TestMangledAffinityIsRightOrUnknown(t *testing.T) {
	for _, c := range [][3]string{
		{"0-55,112-167 0N/A", "56-111,168-2231 N/A", "0-55,112-167/0 /"},
		{"0-230 N/A", "24-471 N/A", "/ /"},
		{"24-471 N/A", "24-471 N/A", "/ /"},
		{"0-230N/A", "24-47 1 N/A", "/ 24-47/1"},
		{"0-71 02", "72-143 110", "0-71/ 72-143/"},
		{"0-710,3-9 2", "72-1431,19-25 18", "/ /"},
		{"0-23 0 N/A", "24-4\n7 1 N/A", "0-23/0 /"},
		{"0-23 0 N/A", "0-2", "0-23/0 /"},
		{"0-23 0 N/A", "0-2 0 N/A", "/0 /0"},
		{"0-11 N/A", "0-11 N/A", "0-11/ 0-11/"},
		{"0-23 0", "24-47 1", "0-23/0 24-47/1"},
	} {
		m := mustParse(t, "GPU0 GPU1 CPU Affinity NUMA Affinity GPU NUMA ID\nGPU0 X NV2 "+c[0]+"\nGPU1 NV2 X "+c[1])
		if got := fmt.Sprintf("%v/%v %v/%v", m.GPUs[0].CPUs, m.GPUs[0].NUMA, m.GPUs[1].CPUs, m.GPUs[1].NUMA); got != c[2] {
			t.Errorf("%q and %q: got %s, want %s", c[0], c[1], got, c[2])
		}
	}
}

func TestLinksAndPeersInOnePaste(t *testing.T) {
	topo, peers := fixture(t, "pairs.txt"), fixture(t, "peers.txt")
	for _, text := range []string{topo + peers, peers + topo} {
		if m := mustParse(t, text); m.Link(0, 1) != "NV12" || m.Peer(0, 5) != PeerChipset || m.GPUs[5].NUMA.String() != "1" {
			t.Errorf("got %+v", m)
		}
	}
}

func TestRefusalsNameTheLine(t *testing.T) {
	const header = "GPU0 GPU1 GPU2\n"
	for text, want := range map[string]string{
		"":                     "1: no GPU matrix here",
		"GPU 0: NVIDIA A100\n": "1: no GPU matrix here",
		"\n" + header:          "2: the matrix is cut: no row follows",
		header + "GPU0 X PIX SYS\nGPU1 PIX X SYS\n":                       "3: the matrix is cut: its header names 3 GPUs, but the rows end at GPU1",
		header + "GPU0 X PIX SYS\n...\nGPU2 SYS SYS X\n":                  "2: the matrix is cut",
		header + "GPU0 X PIX SYS\nGPU2 SYS SYS X\n":                       "3: the matrix is cut or out of order",
		header + "GPU0 X PIX SYS\nGPU1 PIX X\nGPU2 SYS SYS X\n":           "3: row GPU1 is cut: it has 2 cells",
		header + "GPU0 X PIX SYS\nGPU1 PIX X SYS\nGPU2 SYS PHB X\n":       "4: the matrix is asymmetric: GPU2 to GPU1 is PHB, but GPU1 to GPU2 is SYS (line 3)",
		header + "GPU0 X PIX SYS\nGPU1 X SYS SYS\nGPU2 SYS SYS X\n":       "3: row GPU1 has X for GPU0",
		header + "GPU0 X PIX SYS\nGPU1 PIX X FAST\nGPU2 SYS SYS X\n":      `3: row GPU1 has "FAST" for GPU2`,
		header + "GPU0 X PIX FAST\nGPU1 PIX X SYS\nGPU2 FAST SYS X\n":     "4: row GPU2 is cut, or does not start with",
		header + "GPU0 X OK SYS\nGPU1 OK X SYS\nGPU2 SYS SYS X\n":         "4: row GPU2 mixes the labels",
		"GPU0 GPU1\nGPU0 X NV0\nGPU1 NV0 X\n":                             `3: row GPU1 has "NV0"`,
		"GPU0 GPU1\nGPU0 X OK\nGPU1 CNS X\n":                              "3: the matrix is asymmetric",
		"GPU0 X PIX\nGPU1 PIX X\n":                                        "1: this row is in no column",
		"GPU1 GPU2\nGPU1 X PIX\nGPU2 PIX X\n":                             "1: the header is cut",
		"GPU0 GPU1\nGPU0 X PIX SYS\nGPU1 PIX X SYS\nGPU2 SYS SYS X\n":     "4: this row is in no column",
		"GPU0 GPU1\nGPU0 X PIX\nGPU1 PIX X\n\n" + "GPU0\nGPU0 X":          "5: this matrix has 1 GPUs",
		"GPU0 GPU1\nGPU0 X NV1\nGPU1 NV1 X\n" + fixture(t, "no-numa.txt"): "4: this link matrix differs",
		strings.Repeat("GPU0 ", MaxGPUs+1) + "\nGPU0 X":                   "1: the matrix has 257 GPUs, and the limit is 256",
	} {
		_, err := Parse("paste", []byte(text))
		if _, ok := errors.AsType[*document.Error](err); !ok || !strings.HasPrefix(err.Error(), "paste:"+want) {
			t.Errorf("%.80q: got %v, want %s", text, err, want)
		}
	}
}

func TestACutAnywhereIsRefusedOrLosesNoLink(t *testing.T) {
	for _, name := range []string{"pairs.txt", "peers.txt", "twelve.txt"} {
		text := fixture(t, name)
		whole := mustParse(t, text)
		for cut := range len(text) {
			if m, err := Parse("paste", []byte(text[:cut])); err == nil && (!cmp.Equal(m.Links, whole.Links) || !cmp.Equal(m.Peers, whole.Peers)) {
				t.Errorf("%s cut at byte %d reads as %s", name, cut, summary(m))
			}
		}
	}
}

func FuzzParse(f *testing.F) {
	for name := range fixtures {
		f.Add(fixture(f, name))
	}
	f.Fuzz(func(t *testing.T, text string) {
		m, err := Parse("paste", []byte(text))
		if err != nil {
			if fault, ok := errors.AsType[*document.Error](err); !ok || fault.Line < 1 {
				t.Fatalf("%v has no line", err)
			}
			return
		}
		if len(m.GPUs) == 0 {
			t.Fatal("a matrix with no GPU")
		}
		for a := range m.GPUs {
			for b := range m.GPUs {
				if m.Link(a, b) != m.Link(b, a) || m.Peer(a, b) != m.Peer(b, a) || (m.Link(a, b) == Self || m.Peer(a, b) == PeerSelf) != (a == b) {
					t.Fatalf("GPUs %d and %d break the matrix %+v", a, b, m)
				}
			}
		}
	})
}
