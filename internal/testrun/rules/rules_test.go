package rules

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/gpuci/gpuci/internal/document"
)

// awkward names are also keys or values of the format, or are spelt with escapes.
var awkward = []string{"tests", "group", "version", "shared", "shards", "fits beside others", `a "b"`, `b`, `x\`, "é<1>", "a\nb", `": {`}

func manyRules(count int) *Set {
	set := New()
	for i := range count {
		set.Tests[fmt.Sprintf("//pkg:test_%d", i)] = Rule{
			Group: Shared, GPUs: 1, MemoryMiB: int64(1 + i), Reason: "fits beside others", PeakMiB: 900, Seconds: 1.5, CPUs: 0.5, HostMemoryMiB: 300,
		}
	}
	return set
}

func write(t testing.TB, text []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "rules.json")
	if err := os.WriteFile(path, text, 0o666); err != nil {
		t.Fatal(err)
	}
	return path
}

func marshal(t testing.TB, set *Set) []byte {
	t.Helper()
	text, err := document.Marshal(set)
	if err != nil {
		t.Fatal(err)
	}
	return text
}

func TestLoadOneAgreesWithLoad(t *testing.T) {
	set := manyRules(700)
	for i, name := range awkward {
		set.Tests[name] = Rule{Group: Exclusive, GPUs: i, Shards: []Rule{{Group: CPU}}}
	}
	released := marshal(t, set)
	compact, _ := json.Marshal(set)
	for layout, text := range map[string][]byte{
		"released": released, "compact": compact,
		"from Windows":    []byte("\ufeff" + strings.ReplaceAll(string(released), "\n", "\r\n")),
		"escaped slashes": []byte(strings.ReplaceAll(string(compact), "/", `\/`)),
	} {
		path := write(t, text)
		for _, name := range append(awkward, "//pkg:test_0", "@@//pkg:test_69", "//pkg:test_699", "//pkg:test_", "gpus", "kind", "") {
			want, wantFound := set.Lookup(name)
			if got, found, err := LoadOne(path, name); err != nil || found != wantFound || !cmp.Equal(got, want) {
				t.Errorf("%s, %q: got %+v, %v, %v", layout, name, got, found, err)
			}
		}
	}
}

func TestOrdinaryNamesNeedNoDecoding(t *testing.T) {
	path := write(t, marshal(t, manyRules(1500)))
	for i := 0; i <= 1500; i += 10 {
		rule, found, sure := search(path, []string{fmt.Sprintf("//pkg:test_%d", i)})
		if !sure || found != (i < 1500) || found && rule.MemoryMiB != int64(1+i) {
			t.Fatalf("test %d: got %+v, found %v, sure %v", i, rule, found, sure)
		}
	}
}

func TestFaultsAreRefusedInFilesOfAnySize(t *testing.T) {
	for _, count := range []int{3, 700} {
		text := string(marshal(t, manyRules(count)))
		for want, faulty := range map[string]string{
			`"//pkg:test_1" is listed twice`: strings.Replace(text, `"//pkg:test_2"`, `"//pkg:test_1"`, 1),
			"format version 2 is newer":      strings.Replace(text, `"version": 1`, `"version": 2`, 1),
			"this is a profile":              strings.Replace(text, `"kind": "rules"`, `"kind": "profile"`, 1),
			"malformed or truncated":         text[:len(text)-40],
			"memory_mib is -2":               strings.Replace(text, `"memory_mib": 2,`, `"memory_mib": -2,`, 1),
			"one budget for each":            strings.Replace(text, `"memory_mib": 2,`, `"memory_mib": 2, "cards_mib": [1, 2],`, 1),
		} {
			if _, _, err := LoadOne(write(t, []byte(faulty)), "//pkg:test_1"); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%d rules: got %v, want %q", count, err, want)
			}
		}
	}
}

func TestShardsSurviveTheEnvironment(t *testing.T) {
	shards := []Rule{{Group: CPU}, {Group: Shared, GPUs: 2, MemoryMiB: 9600, CardsMiB: []int64{9600, 672}}, {Group: Exclusive, GPUs: 1}}
	got, err := ParseShards(FormatShards(shards))
	if diff := cmp.Diff(shards, got); err != nil || diff != "" {
		t.Errorf("%v: %s", err, diff)
	}
	whole := Rule{Group: Exclusive, GPUs: 2, Shards: shards}
	if whole.ForShard(2, 3).BudgetOn(1) != 672 || whole.ForShard(2, 4).Group != Exclusive {
		t.Error("a shard must get its own rule, but only while the test is split in the same way")
	}
	for _, text := range []string{"", "shared:1", "shared:1:0", "solo:1:1", "shared:3:1+2", "shared:x:1"} {
		if _, err := ParseShards(text); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}

// BenchmarkLoadOne looks one rule up among 50,000. The baseline is decoding them all.
func BenchmarkLoadOne(b *testing.B) {
	path := write(b, marshal(b, manyRules(50_000)))
	start := time.Now()
	if _, err := Load(path); err != nil {
		b.Fatal(err)
	}
	baseline := time.Since(start)
	for b.Loop() {
		if _, found, err := LoadOne(path, "//pkg:test_31337"); !found {
			b.Fatal(err)
		}
	}
	b.ReportMetric(b.Elapsed().Seconds()/float64(b.N)/baseline.Seconds(), "vs-baseline")
}
