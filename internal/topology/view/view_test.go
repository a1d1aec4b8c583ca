package view

import (
	"bytes"
	"encoding/json"
	"encoding/xml"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/gpuci/gpuci/internal/document"
	"github.com/gpuci/gpuci/internal/gpu/links"
	"github.com/gpuci/gpuci/internal/topology/placement"
	"github.com/gpuci/gpuci/internal/topology/ranks"
)

const (
	bridged  = "GPU0 GPU1 GPU2 GPU3 CPU Affinity NUMA Affinity\nGPU0 X PIX SYS NV4 0-7 0\nGPU1 PIX X NV4 SYS 0-7 0\nGPU2 SYS NV4 X PIX 8-15 1\nGPU3 NV4 SYS PIX X 8-15 1\n"
	switched = "GPU0 GPU1 GPU2\nGPU0 X NV6 NV6\nGPU1 NV6 X NV6\nGPU2 NV6 NV6 X\n"
	peers    = "GPU0 GPU1 GPU2 GPU3\nGPU0 X OK CNS OK\nGPU1 OK X OK CNS\nGPU2 CNS OK X OK\nGPU3 OK CNS OK X\n"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func matrix(text string) *links.Matrix { return must(links.Parse("paste", []byte(text))) }

// placed checks a DeepSpeed job with tp 2, and returns its tensor kind too.
func placed(world int, m placement.Machine) (*placement.Result, ranks.Kind) {
	layout := must(ranks.New(ranks.Config{Framework: "deepspeed", World: world, Factors: must(ranks.ParseSizes("tp=2"))}))
	must(0, m.Validate())
	return placement.Check(placement.Job{Layout: layout, Machines: []*placement.Machine{&m}}), must(layout.Kind("tp"))
}

func checkText(style Style, r *placement.Result, kind ranks.Kind) string {
	var out strings.Builder
	must(0, style.Check(&out, r, kind))
	return out.String()
}

func TestTheGridGivesEachGroupAColour(t *testing.T) {
	r, tp := placed(8, placement.Machine{GPUs: 4})
	var colours []string
	for _, cell := range regexp.MustCompile(`\x1b\[30;48;5;(\d+)m +\d+:\d+ \x1b\[0m`).FindAllStringSubmatch(checkText(Style{Colour: true}, r, tp), -1) {
		colours = append(colours, cell[1])
	}
	if len(colours) != 8 {
		t.Fatalf("the cells' colours are %v", colours)
	}
	for rank, colour := range colours {
		if slices.Index(colours, colour) != tp.First(rank) {
			t.Errorf("the colour of rank %d is not its group's alone: %v", rank, colours)
		}
	}
	if plain := checkText(Style{}, r, tp); strings.Contains(plain, "\x1b") {
		t.Errorf("plain text has colour: %q", plain)
	}
}

func TestTheGridShowsIdleAndSharedGPUs(t *testing.T) {
	r, tp := placed(4, placement.Machine{GPUs: 4, Devices: []int{3, 1, 1, 0}})
	if text := checkText(Style{}, r, tp); !strings.Contains(text, "\nnode 0    3:1    1+2      .    0:0\n") {
		t.Errorf("got:\n%s", text)
	}
}

// drawing is an SVG's elements.
type drawing struct {
	Width  int `xml:"width,attr"`
	Height int `xml:"height,attr"`
	Rects  []struct {
		X     int    `xml:"x,attr"`
		Y     int    `xml:"y,attr"`
		Fill  string `xml:"fill,attr"`
		Title string `xml:"title"`
	} `xml:"rect"`
	Texts []string `xml:"text"`
	Links []string `xml:"path>title"`
}

func draw(r *placement.Result, kind ranks.Kind) drawing {
	var d drawing
	must(0, xml.Unmarshal(SVG(r, kind), &d))
	return d
}

func TestTheSVGDrawsRanksGroupsAndLinks(t *testing.T) {
	d := draw(placed(4, placement.Machine{Links: matrix(bridged), Devices: []int{0, 3, 1, 2}}))
	want := []string{"node 0", "GPU 0", "rank 0", "tp 0", "dp 0", "NUMA 0", "GPU 1", "rank 2", "tp 1", "dp 0", "NUMA 0"}
	if diff := cmp.Diff(want, d.Texts[2:2+len(want)]); diff != "" {
		t.Error(diff)
	}
	if diff := cmp.Diff([]string{"GPU 0 to GPU 3: NV4", "GPU 1 to GPU 2: NV4"}, d.Links); diff != "" {
		t.Error(diff)
	}
	var fills []string
	for _, rect := range d.Rects {
		if rect.X >= d.Width || rect.Y >= d.Height {
			t.Errorf("%+v is outside the picture", rect)
		}
		if strings.HasPrefix(rect.Title, "tp group") {
			fills = append(fills, rect.Fill)
		}
	}
	if len(fills) != 4 || fills[0] != fills[3] || fills[1] != fills[2] || fills[0] == fills[1] {
		t.Errorf("the tensor bands are %v", fills)
	}
	if got := draw(placed(2, placement.Machine{Links: matrix(switched)})).Links; !slices.Equal(got, []string{"NVLink between all pairs"}) {
		t.Errorf("a switch is drawn as %v", got)
	}
}

func TestNamesStayText(t *testing.T) {
	const markup = `</text><b a="1">&amp;`
	if d := draw(placed(4, placement.Machine{Name: markup, Links: matrix(bridged)})); !slices.Contains(d.Texts, markup) {
		t.Errorf("the texts are %q", d.Texts)
	}
	r, tp := placed(4, placement.Machine{Name: "a\x1b[2J\nb", Links: matrix(bridged)})
	if text := checkText(Style{}, r, tp); strings.Contains(text, "\x1b") || strings.Contains(text, "\nb") {
		t.Errorf("got %q", text)
	}
	if d := draw(r, tp); len(d.Texts) == 0 {
		t.Error("the picture is empty")
	}
}

func TestOnlyJSONListsAllOfALargeJob(t *testing.T) {
	r, tp := placed(4096, placement.Machine{Links: matrix(bridged)})
	if text := checkText(Style{}, r, tp); strings.Count(text, "\n") > 60 || !strings.Contains(text, "the first 32 of 1024 nodes") {
		t.Errorf("got:\n%s", text)
	}
	if !slices.Contains(draw(r, tp).Texts, "and 960 more nodes") {
		t.Error("the picture does not say what it leaves out")
	}
	var out bytes.Buffer
	var got struct{ Nodes []any }
	if must(0, CheckJSON(&out, r)); json.Unmarshal(out.Bytes(), &got) != nil || len(got.Nodes) != 1024 {
		t.Errorf("the JSON has %d nodes", len(got.Nodes))
	}
}

func TestStreamedGroupsAreJSONWithSortedKeys(t *testing.T) {
	layout := must(ranks.New(ranks.Config{Framework: "colossalai", Factors: must(ranks.ParseSizes("dp=2,tp=8")), Mode: "2.5d", Depth: 2}))
	var out, got, want bytes.Buffer
	must(0, GroupsJSON(&out, layout, layout.Kinds, 5))
	must(0, json.Compact(&got, out.Bytes()))
	must(0, json.Compact(&want, must(document.Marshal(json.RawMessage(out.Bytes())))))
	if got.String() != want.String() {
		t.Errorf("got  %s\nwant %s", &got, &want)
	}
}

func TestShownLinksReadBack(t *testing.T) {
	for _, text := range []string{bridged, switched, peers, bridged + peers} {
		var out strings.Builder
		named := matrix(text)
		for i := range named.GPUs {
			named.GPUs[i].Name = fmt.Sprint("Card ", i)
		}
		must(0, Links(&out, named))
		if diff := cmp.Diff(matrix(text), matrix(out.String())); diff != "" {
			t.Errorf("(-want +got):\n%s\nin:\n%s", diff, &out)
		}
	}
}
