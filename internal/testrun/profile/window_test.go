package profile

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/gpuci/gpuci/internal/document"
	"github.com/gpuci/gpuci/internal/testrun/record"
)

func TestOnlyExactRunsLowerAPeak(t *testing.T) {
	for name, change := range map[string]func(*record.Record){
		"coarse":   func(r *record.Record) { r.Coarse = true },
		"filtered": func(r *record.Record) { r.Filtered = true },
		"failed":   failing,
	} {
		// The peak itself may have been caught by a run of either kind.
		for _, first := range []*record.Record{ran(1, 6784), changed(ran(1, 6784), change)} {
			p := New()
			p.Add(ran(0, 640), first)
			for hour := range 3 * Window {
				p.Add(changed(ran(2+hour, 640), change))
			}
			if got := brief(p.Tests["t"]); got != "6784 MiB x1" || len(p.Tests["t"].Runs) > 2+lowerBoundWindow {
				t.Errorf("%s: got %s from %d runs", name, got, len(p.Tests["t"].Runs))
			}
			p.Add(repeated(100, Window, 640)...)
			if got := brief(p.Tests["t"]); got != "640 MiB x1" {
				t.Errorf("%s, and then exact runs: got %s", name, got)
			}
		}
	}
}

func TestTheProcessListLowersAPeakOnlyOnceItHasSeenIt(t *testing.T) {
	for seen, want := range map[int64]string{640: "6784 MiB x1", 6700: "640 MiB x1"} {
		p := New()
		p.Add(ran(0, 6784))
		for hour := 1; hour < 2*Window; hour++ {
			r := ran(hour, 640)
			if r.Method = record.ByProcess; hour == 1 {
				*r.Cards[0].PeakMiB = seen
			}
			p.Add(r)
		}
		if got := brief(p.Tests["t"]); got != want {
			t.Errorf("having seen %d MiB: got %s, want %s", seen, got, want)
		}
	}
}

func TestAWrongClockLosesNoPeak(t *testing.T) {
	ahead := int(time.Since(epoch).Hours()) + 24*365
	for name, c := range map[string]struct {
		history int
		coarse  bool
	}{"behind": {1000, false}, "behind, with coarse samples": {1000, true}, "ahead": {ahead, false}} {
		p := New()
		p.Add(repeated(c.history, Window, 100)...)
		p.Add(changed(ran(0, 900), func(r *record.Record) { r.Coarse = c.coarse }))
		p.Add(repeated(c.history+Window, 3, 100)...)
		if got := brief(reloaded(t, p).Tests["t"]); got != "900 MiB x1" {
			t.Errorf("a clock that is %s: got %s", name, got)
		}
	}
}

func TestFailuresThatCastDoubt(t *testing.T) {
	narrowed := func(r *record.Record) { failing(r); r.JobCards = 2 }
	escaping := func(r *record.Record) { untrusted(r); r.Escaped = []string{"GPU-0"} }
	for name, c := range map[string]struct {
		change func(*record.Record)
		times  int
		want   string
	}{
		"a flake":                        {narrowed, 1, "200 MiB x1"},
		"broken with all its cards":      {failing, 9, "200 MiB x1"},
		"always failing with fewer":      {narrowed, failedWindow, "200 MiB x1 exit status 3"},
		"on a card that it wasn't given": {escaping, 1, "unknown"},
	} {
		p := New()
		p.Add(ran(0, 200))
		for hour := range c.times {
			p.Add(changed(ran(1+hour, 50), c.change))
		}
		if got := brief(p.Tests["t"]); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

// filled gives every field of a struct a value.
func filled(value reflect.Value, depth int) {
	switch value.Kind() {
	case reflect.Struct:
		if value.Type() == reflect.TypeFor[time.Time]() {
			value.Set(reflect.ValueOf(epoch))
			return
		}
		for i := range value.NumField() {
			filled(value.Field(i), depth)
		}
	case reflect.Pointer:
		value.Set(reflect.New(value.Type().Elem()))
		filled(value.Elem(), depth)
	case reflect.Slice:
		if depth > 0 {
			value.Set(reflect.MakeSlice(value.Type(), 2, 2))
			filled(value.Index(1), depth-1)
		}
	case reflect.String:
		value.SetString("é \"<>\"")
	case reflect.Bool:
		value.SetBool(true)
	default:
		value.Set(reflect.ValueOf(3).Convert(value.Type()))
	}
}

func TestMarshalWritesEveryField(t *testing.T) {
	var test Test
	filled(reflect.ValueOf(&test).Elem(), 2)
	p := New()
	p.Tests["t"] = test
	sorted, _ := document.Marshal(p)
	var got, want bytes.Buffer
	if json.Compact(&got, p.Marshal()) != nil || json.Compact(&want, sorted) != nil || got.String() != want.String() {
		t.Errorf("got\n%s\nwant the same as\n%s", p.Marshal(), sorted)
	}
}

func named(name string) func(*record.Record) { return func(r *record.Record) { r.Test = name } }

func TestConcurrentWritersLoseNothing(t *testing.T) {
	path, want := filepath.Join(t.TempDir(), "profile.json"), New()
	var group sync.WaitGroup
	for i := range 12 {
		records := []*record.Record{ran(i, 100), changed(ran(i, 100), named(fmt.Sprintf("a \"%d\"", i)))}
		want.Add(records...)
		group.Go(func() {
			if err := AddRecords(path, records, false); err != nil {
				t.Error(err)
			}
		})
	}
	group.Wait()
	got, _ := os.ReadFile(path)
	if diff := cmp.Diff(string(want.Marshal()), string(got)); diff != "" {
		t.Error(diff)
	}
}

func TestAPartialUpdateRefusesABrokenFile(t *testing.T) {
	p, path := New(), filepath.Join(t.TempDir(), "profile.json")
	p.Add(ran(0, 100), changed(ran(0, 100), named("a")), changed(ran(0, 100), named("b")))
	text := string(p.Marshal())
	for name, broken := range map[string]string{
		"a conflict between tests": strings.Replace(text, `    "b"`, "<<<<<<< HEAD\n    \"b\"", 1),
		"a conflict inside a test": strings.Replace(text, `      "gpus"`, "<<<<<<< HEAD\n      \"gpus\"", 1),
		"a missing comma":          strings.Replace(text, "    },\n", "    }\n", 1),
		"cut short":                text[:len(text)/2],
		"a test twice":             strings.Replace(text, `"b"`, `"a"`, 1),
	} {
		if err := os.WriteFile(path, []byte(broken), 0o666); err != nil {
			t.Fatal(err)
		}
		err := AddRecords(path, []*record.Record{ran(1, 100)}, false)
		if after, _ := os.ReadFile(path); err == nil || Check(path) == nil || string(after) != broken {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
