package profiler

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/gpuci/gpuci/internal/testing/testenv"
	"github.com/gpuci/gpuci/internal/testrun/cache"
	"github.com/gpuci/gpuci/internal/testrun/collect"
	"github.com/gpuci/gpuci/internal/testrun/drift"
	"github.com/gpuci/gpuci/internal/testrun/record"
)

// wrapped runs the workload under the wrapper, which leaves its record in the folder "records".
func (p project) wrapped(name, need, steps string) {
	p.t.Helper()
	args := strings.Fields("--records records --name " + name + " " + need + " --")
	p.Run(p.tool("wrapper", append(append(args, p.Workload), strings.Fields(steps)...)...)).Want(0)
}

func (p project) zipOf(folder string) string {
	p.t.Helper()
	var data bytes.Buffer
	archive := zip.NewWriter(&data)
	if err := archive.AddFS(os.DirFS(filepath.Join(p.dir, folder))); err != nil || archive.Close() != nil {
		p.t.Fatal(err)
	}
	return data.String()
}

func TestOrdinaryRunsShowDriftAndUpdateTheProfile(t *testing.T) {
	p := newProject(t)
	p.write(defaultProfile, `{"version": 1, "tests": {"grew": {"peak_memory_mib": 200}, "shrank": {"peak_memory_mib": 3000},
		"steady": {"peak_memory_mib": 228}, "started": {"peak_memory_mib": 0}, "gone": {"peak_memory_mib": 5}}}`)
	p.wrapped("grew", "--memory 224MiB", "alloc=1000MiB hold=300ms")
	p.wrapped("shrank", "--memory 3GiB", "alloc=100MiB hold=300ms")
	p.wrapped("steady", "--memory 256MiB", "alloc=100MiB hold=300ms")
	p.wrapped("started", "--group cpu", "alloc=100MiB hold=1s")
	p.wrapped("new", "", "alloc=500MiB hold=400ms")

	var report struct{ Findings []drift.Finding }
	if err := json.Unmarshal([]byte(p.profiler(1, "drift", "records", "--json", "--check")), &report); err != nil {
		t.Fatal(err)
	}
	got := map[string]drift.Kind{}
	for _, finding := range report.Findings {
		got[finding.Test] = finding.Kind
	}
	if diff := cmp.Diff(map[string]drift.Kind{"grew": drift.Overran, "shrank": drift.Oversized, "started": drift.TouchesGPU, "gone": drift.Gone}, got); diff != "" {
		t.Error(diff)
	}

	p.write("list", "grew\nshrank\nnew\nstarted\n")
	testenv.WantText(t, p.profiler(0, "drift", "records", "--tests", "list"), "steady is no longer in the suite")
	testenv.WantText(t, p.profiler(0, "merge", "records", "--tests", "list"), "grew used 1128 MiB on a budget of 224 MiB", "1 new, 2 removed")
	wantProfile(t, p.dir, map[string]string{
		"grew": "1128 MiB x1, 2 runs", "shrank": "3000 MiB x1, 2 runs", "new": "628 MiB x1, 1 runs", "started": "228 MiB x1, 2 runs",
	})
}

func TestARecordBesideNeighboursIsNoPeakWhereTheDriverCannotTellThemApart(t *testing.T) {
	p := newProject(t, testenv.Cards("16GiB"), testenv.ZeroMemory)
	neighbour := p.Start(p.tool("wrapper", "--memory", "4GiB", "--", p.Workload, "alloc=3GiB", "print=ready", "wait"))
	neighbour.Expect("ready")
	p.wrapped("known", "--memory 1GiB", "alloc=100MiB hold=400ms")
	p.wrapped("new", "--memory 1GiB", "alloc=100MiB hold=400ms")
	p.write(defaultProfile, `{"version": 1, "tests": {"known": {"peak_memory_mib": 900, "gpus": 1}}}`)
	p.profiler(0, "merge", "records")
	wantProfile(t, p.dir, map[string]string{"known": "900 MiB x1, 2 runs", "new": "unknown, 1 runs"})
}

func TestEveryKindOfSourceGivesTheSameProfileOnce(t *testing.T) {
	p := newProject(t)
	p.wrapped("a", "", "alloc=100MiB hold=400ms")
	p.wrapped("a", "", "alloc=300MiB hold=400ms")
	p.profiler(0, "merge", "records", "--output", "first.json")
	if err := os.MkdirAll(filepath.Join(p.dir, "logs/a/test.outputs"), 0o777); err != nil {
		t.Fatal(err)
	}
	p.write("logs/a/test.outputs/outputs.zip", p.zipOf("records"))
	p.write("logs/a/test.outputs/other.json", "not a record")
	p.write("logs.zip", p.zipOf("logs"))
	p.write("results.json", `{"version": 1, "kind": "results", "tests": [{"records": [`+strings.Join(p.recordTexts(), ",")+`]}]}`)
	for _, source := range []string{"logs", "logs.zip", "first.json", "results.json"} {
		p.write(defaultProfile, "")
		for range 2 {
			p.profiler(0, "merge", source)
			if diff := cmp.Diff(p.read("first.json"), p.read(defaultProfile)); diff != "" {
				t.Errorf("%s: %s", source, diff)
			}
		}
	}
	wantProfile(t, p.dir, map[string]string{"a": "428 MiB x1, 2 runs"})
}

func (p project) recordTexts() (texts []string) {
	files, _ := os.ReadDir(filepath.Join(p.dir, "records"))
	for _, file := range files {
		texts = append(texts, p.read("records/"+file.Name()))
	}
	return texts
}

func TestImportsPaddlesFileAndRefusesBadSources(t *testing.T) {
	p := newProject(t)
	p.write("ut_mem_map.json", "\ufeff{\r\n\"conv\": {\"mem_nvidia\": 700, \"time\": 2.5}, \"parse\": {\"mem_nvidia\": 0}, \"odd\": {}}")
	p.profiler(0, "merge", "ut_mem_map.json")
	p.write("gpuci-record-1.json", "{\n\"version\": 1,\n\"test\": \"a")
	p.write("cut.zip", "PK")
	p.write("package.json", `{"scripts": {}}`)
	for source, want := range map[string]string{
		".": "gpuci-record-1.json:3", "cut.zip": "cut.zip", "package.json": "package.json:1: this is not a profile",
		"absent": "absent: no such file", t.TempDir(): "no measurement records",
	} {
		testenv.WantText(t, p.profiler(2, "merge", source), want)
	}
	wantProfile(t, p.dir, map[string]string{"conv": "700 MiB x1, 0 runs", "parse": "0 MiB x0, 0 runs", "odd": "unknown, 0 runs"})
}

func TestAListInAnotherFormatEmptiesNoProfile(t *testing.T) {
	p := newProject(t)
	const text = `{"version": 1, "tests": {"//a:x": {"peak_memory_mib": 5}, "//a:y": {"peak_memory_mib": 0}}}`
	p.write(defaultProfile, text)
	p.write("other.json", text)
	p.write("list", "//a:x (9f2c1ab)\n//a:y (9f2c1ab)\n")
	testenv.WantText(t, p.profiler(2, "merge", "other.json", "--tests", "list"), "list: ", "one name a line")
	if p.read(defaultProfile) != text {
		t.Errorf("the profile has become %s", p.read(defaultProfile))
	}
}

func TestExportUpdatesAProfileFromTheCache(t *testing.T) {
	p := newProject(t)
	testenv.WantText(t, p.profiler(2, "export"), "there is no cache here")
	p.wrapped("a", "", "alloc=100MiB hold=300ms")
	records, err := collect.Records(filepath.Join(p.dir, "records"))
	if err != nil {
		t.Fatal(err)
	}
	learnt, _ := cache.Open(cache.Options{Dir: filepath.Join(p.dir, cache.DefaultDir)})
	learnt.Learn(cache.Run{Outcomes: []cache.Outcome{{Name: "a", Records: []record.Record{*records[0]}}}})
	p.write(defaultProfile, `{"version": 1, "tests": {"other": {"peak_memory_mib": 0}}}`)
	p.profiler(0, "export")
	wantProfile(t, p.dir, map[string]string{"a": "228 MiB x1, 1 runs", "other": "0 MiB x0, 0 runs"})
	p.profiler(0, "export", "--prune")
	if printed := p.profiler(0, "export", "--output", "-"); printed != p.read(defaultProfile) {
		t.Errorf("printed %s\nbut wrote %s", printed, p.read(defaultProfile))
	}
}
