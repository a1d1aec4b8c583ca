package collect

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/gpuci/gpuci/internal/document"
	"github.com/gpuci/gpuci/internal/testrun/profile"
	"github.com/gpuci/gpuci/internal/testrun/record"
)

const (
	recordName = "gpuci-record-1.json"
	skipReport = `<testsuite><testcase><skipped/></testcase></testsuite>`
)

// files maps paths to their content.
type files map[string]string

func recordOf(test string) string {
	return fmt.Sprintf("{\n\"version\": 1,\n\"test\": %q,\n\"group\": \"exclusive\",\n\"passed\": true\n}", test)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (f files) zipped(t *testing.T, separator string) string {
	var data bytes.Buffer
	archive := zip.NewWriter(&data)
	for name, text := range f {
		member, err := archive.Create(strings.ReplaceAll(name, "/", separator))
		must(t, err)
		_, err = member.Write([]byte(text))
		must(t, err)
	}
	must(t, archive.Close())
	return data.String()
}

func (f files) folder(t *testing.T) string {
	dir := t.TempDir()
	for name, text := range f {
		path := filepath.Join(dir, name)
		must(t, os.MkdirAll(filepath.Dir(path), 0o777))
		must(t, os.WriteFile(path, []byte(text), 0o666))
	}
	return dir
}

func (f files) only(t *testing.T) string {
	for name := range f {
		return filepath.Join(f.folder(t), name)
	}
	return ""
}

func TestTestLogsInEveryForm(t *testing.T) {
	outputs := func(test string) string { return files{recordName: recordOf(test), "a.png": "?"}.zipped(t, "/") }
	logs := files{
		"p/zipped/test.outputs/outputs.zip":                    outputs("zipped"),
		"p/zipped/test.xml":                                    `<testsuite><testcase/></testsuite>`,
		"p/loose/test.outputs/" + recordName:                   "\ufeff" + strings.ReplaceAll(recordOf("loose"), "\n", "\r\n"),
		"p/loose/test.outputs/gpuci-record-2.json.partial":     "{",
		"p/loose/test.outputs/data.json":                       "{",
		"p/loose/test.outputs/data.zip":                        "PK",
		"p/s/shard_1_of_2_run_1_of_1/test.outputs/outputs.zip": outputs("shard 1"),
		"p/s/shard_1_of_2_run_1_of_1/test.xml":                 skipReport,
		"p/s/shard_2_of_2_run_1_of_1/test.outputs/outputs.zip": outputs("shard 2"),
		"test.outputs/" + recordName:                           recordOf("top"),
		"test.xml":                                             skipReport,
	}
	link := filepath.Join(t.TempDir(), "bazel-testlogs")
	must(t, os.Symlink(logs.folder(t), link))
	windows := files{"LOGS.ZIP": logs.zipped(t, `\`)}.only(t)
	logs["__MACOSX/p/loose/test.outputs/"+recordName] = "\x00\x05"
	for _, source := range []string{link, windows, files{"logs.zip": logs.zipped(t, "/")}.only(t)} {
		records, err := Records(source)
		must(t, err)
		var got []string
		for _, r := range records {
			got = append(got, fmt.Sprint(r.Test, ", skipped: ", r.Skipped))
		}
		slices.Sort(got)
		want := []string{"loose, skipped: false", "shard 1, skipped: true", "shard 2, skipped: false", "top, skipped: true", "zipped, skipped: false"}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s: %s", filepath.Base(source), diff)
		}
	}
}

// Records outlive a release in Bazel's caches, so the file in testdata must never change.
func TestAVersion1RecordAlwaysMerges(t *testing.T) {
	found, err := Read("testdata/v1")
	must(t, err)
	p := profile.New()
	found.AddTo(p)
	got := p.Tests["//nn:conv"]
	got.Runs = nil
	if diff := cmp.Diff(profile.Test{
		Machine: profile.Machine{Card: "Example 16GB", CardMemoryMiB: 16000, Driver: "570.148.08", Method: record.ByDevice},
		PeakMiB: new(int64(2000)), GPUs: 1, Seconds: 2, CPUSeconds: 3, HostMemoryMiB: 900,
		Utilization: &record.Utilization{GPUMean: 20, GPUPeak: 70, MemoryMean: 5, MemoryPeak: 30},
	}, got); diff != "" {
		t.Error(diff)
	}
}

func TestANamedFileIsKnownByItsContent(t *testing.T) {
	const records, profiles = "1 record and 0 profiles", "0 records and 1 profile"
	for text, want := range map[string]string{
		recordOf("a"): records,
		`{"version": 1, "kind": "results", "tests": [{"records": [` + recordOf("a") + `]}, {}]}`: records,
		`{"version": 1, "tests": {"a": {}}}`:                                                     profiles,
		`{"a": {"mem_nvidia": 5}}`:                                                               profiles,
		`{"version": {"time": 1}, "tests": {"mem_nvidia": 5}}`:                                   profiles, // Paddle's tests may have any names
	} {
		if found, err := Read(files{"file": text}.only(t)); err != nil || found.String() != want {
			t.Errorf("%s gives %v and %v, want %s", text, found, err, want)
		}
	}
}

func TestFaultsNameTheirFileAndLine(t *testing.T) {
	cut, badGroup := recordOf("a")[:20], strings.Replace(recordOf("a"), "exclusive", "busy", 1)
	for want, source := range map[string]string{
		"a/gpuci-record-1.json:3: malformed":                files{"a/" + recordName: cut}.folder(t),
		"outputs.zip/gpuci-record-1.json:4: unknown group":  files{"outputs.zip": files{recordName: badGroup}.zipped(t, "/")}.folder(t),
		"logs.zip/a/outputs.zip: zip: not a valid":          files{"logs.zip": files{"a/outputs.zip": "PK"}.zipped(t, "/")}.only(t),
		"gpuci-record-1.json: it is larger than the limit":  files{"a.zip": files{recordName: strings.Repeat(" ", maxRecordBytes+1)}.zipped(t, "/")}.only(t),
		"results.json:6: unknown group":                     files{"results.json": "{\"version\": 1, \"kind\": \"results\",\n\"tests\": [{\"records\": [\n" + badGroup + "]}]}"}.only(t),
		"rules.json:1: this is a rules file, not a profile": files{"rules.json": `{"version": 1, "kind": "rules", "tests": {}}`}.only(t),
		"new.json:1: format version 2 is newer":             files{"new.json": `{"version": 2, "tests": {}}`}.only(t),
		`bare.json:1: "version" is missing`:                 files{"bare.json": `{"tests": {"a": {"peak_memory_mib": 5}}}`}.only(t),
	} {
		_, err := Read(source)
		if _, ok := errors.AsType[*document.Error](err); !ok || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
