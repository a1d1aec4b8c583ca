package profile

// A profile is checked in, so its text is laid out for diffs: keys are sorted, and each run takes
// one line. It can hold a million runs, so the text is appended directly, not built by reflection.

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gpuci/gpuci/internal/document"
	"github.com/gpuci/gpuci/internal/testrun/record"
)

// Save writes the profile atomically.
func (p *Profile) Save(path string) error { return p.saveWith(path, nil) }

// saveWith also writes tests that were never decoded, each as the text that it had.
func (p *Profile) saveWith(path string, untouched map[string][]byte) error {
	if len(p.Tests)+len(untouched) > MaxTests {
		return tooManyTests(path)
	}
	for name, test := range p.Tests {
		if err := test.Check(); err != nil { // A record may hold a figure that a profile may not.
			return document.Errorf(path, 0, "not written, because test %q has an impossible figure: %w", name, err)
		}
	}
	data := p.marshalWith(untouched)
	if len(data) > document.MaxBytes {
		return document.Errorf(path, 0, "the profile would be too large to read back: split the suite")
	}
	return document.WriteFile(path, data)
}

// Marshal returns the text of the profile's file.
func (p *Profile) Marshal() []byte { return p.marshalWith(nil) }

func (p *Profile) marshalWith(untouched map[string][]byte) []byte {
	const bytesPerRun, bytesPerSummary = 200, 500
	length := 0
	for name, text := range untouched {
		length += len(name) + len(text) + len(",\n    \"\": ")
	}
	for _, test := range p.Tests {
		length += bytesPerSummary + bytesPerRun*len(test.Runs)
	}
	w := &writer{text: make([]byte, 0, length+bytesPerSummary)}
	w.text = fmt.Appendf(w.text, "{\n  \"kind\": %q,\n  \"tests\": {", kind)
	names := slices.AppendSeq(slices.Collect(maps.Keys(p.Tests)), maps.Keys(untouched))
	slices.Sort(names)
	for _, name := range names {
		w.key("\n    ", name)
		if text, ok := untouched[name]; ok {
			w.text = append(w.text, text...)
		} else {
			w.test("\n      ", p.Tests[name])
			w.text = append(w.text, "\n    }"...)
		}
	}
	return fmt.Appendf(w.text, "\n  },\n  \"version\": %d\n}\n", document.Version)
}

// writer appends JSON. Its methods for members take the line break that goes before the key, or
// inline, and leave out a member whose value is zero.
type writer struct{ text []byte }

const inline = ""

// test writes all but the closing brace.
func (w *writer) test(gap string, t Test) {
	w.text = append(w.text, '{')
	w.string(gap, "card", t.Card)
	w.integer(gap, "card_memory_mib", t.CardMemoryMiB)
	w.integers(gap, "cards_mib", t.CardsMiB)
	w.number(gap, "cpu_seconds", t.CPUSeconds)
	w.string(gap, "driver", t.Driver)
	w.string(gap, "failure", t.Failure)
	w.present(gap, "gpus", new(int64(t.GPUs)))
	w.integer(gap, "host_memory_mib", t.HostMemoryMiB)
	w.string(gap, "method", string(t.Method))
	w.integer(gap, "min_gpus", int64(t.MinGPUs))
	w.present(gap, "peak_memory_mib", t.PeakMiB)
	w.lines(gap, "runs", len(t.Runs), func(i int) { w.run(t.Runs[i]) })
	w.number(gap, "seconds", t.Seconds)
	w.lines(gap, "shards", len(t.Shards), func(i int) { w.test(inline, t.Shards[i]) })
	w.string(gap, "unknown", t.Unknown)
	w.utilization(gap, t.Utilization)
}

// run writes all but the closing brace.
func (w *writer) run(r Run) {
	w.text = append(w.text, '{')
	w.flag("by_process", r.ByProcess)
	w.integers(inline, "cards_mib", r.CardsMiB)
	w.flag("coarse", r.Coarse)
	w.number(inline, "cpu_seconds", r.CPUSeconds)
	w.flag("escaped", r.Escaped)
	w.string(inline, "failure", r.Failure)
	w.flag("filtered", r.Filtered)
	w.present(inline, "gpus", new(int64(r.GPUs)))
	w.integer(inline, "host_memory_mib", r.HostMemoryMiB)
	w.flag("narrowed", r.Narrowed)
	w.flag("outgrown", r.Outgrown)
	w.present(inline, "peak_memory_mib", r.PeakMiB)
	w.time("placed", r.Placed)
	w.flag("retried", r.Retried)
	w.number(inline, "seconds", r.Seconds)
	w.integer(inline, "shard", int64(r.Shard))
	w.integer(inline, "shards", int64(r.Shards))
	w.time("start", r.Start)
	w.string(inline, "unknown", r.Unknown)
	w.utilization(inline, r.Utilization)
}

func (w *writer) utilization(gap string, u *record.Utilization) {
	if u == nil {
		return
	}
	w.key(gap, "utilization")
	w.text = append(w.text, '{')
	inner := deeper(gap)
	w.present(inner, "gpu_mean", new(int64(u.GPUMean)))
	w.present(inner, "gpu_peak", new(int64(u.GPUPeak)))
	w.present(inner, "memory_mean", new(int64(u.MemoryMean)))
	w.present(inner, "memory_peak", new(int64(u.MemoryPeak)))
	w.text = append(append(w.text, gap...), '}')
}

// lines writes a list of objects, one on each line.
func (w *writer) lines(gap, key string, count int, object func(i int)) {
	if count == 0 {
		return
	}
	w.key(gap, key)
	w.text = append(w.text, '[')
	inner := deeper(gap)
	for i := range count {
		w.separate(inner)
		object(i)
		w.text = append(w.text, '}')
	}
	w.text = append(append(w.text, gap...), ']')
}

func deeper(gap string) string {
	if gap == inline {
		return inline
	}
	return gap + "  "
}

func (w *writer) separate(gap string) {
	if last := w.text[len(w.text)-1]; last != '{' && last != '[' {
		if w.text = append(w.text, ','); gap == inline {
			gap = " "
		}
	}
	w.text = append(w.text, gap...)
}

func (w *writer) key(gap, key string) {
	w.separate(gap)
	w.quote(key)
	w.text = append(w.text, ": "...)
}

func (w *writer) quote(text string) {
	if !strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' || r == '"' || r == '\\' }) {
		w.text = append(append(append(w.text, '"'), text...), '"')
		return
	}
	var quoted bytes.Buffer
	encoder := json.NewEncoder(&quoted)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(text) // A string can always be encoded.
	w.text = append(w.text, bytes.TrimSpace(quoted.Bytes())...)
}

func (w *writer) string(gap, key, value string) {
	if value != "" {
		w.key(gap, key)
		w.quote(value)
	}
}

// present writes a number that is known, even if it is zero.
func (w *writer) present(gap, key string, value *int64) {
	if value != nil {
		w.key(gap, key)
		w.text = strconv.AppendInt(w.text, *value, 10)
	}
}

func (w *writer) integer(gap, key string, value int64) {
	if value != 0 {
		w.present(gap, key, &value)
	}
}

func (w *writer) integers(gap, key string, values []int64) {
	if len(values) == 0 {
		return
	}
	w.key(gap, key)
	w.text = append(w.text, '[')
	for _, value := range values {
		w.separate(inline)
		w.text = strconv.AppendInt(w.text, value, 10)
	}
	w.text = append(w.text, ']')
}

func (w *writer) number(gap, key string, value float64) {
	if value != 0 {
		w.key(gap, key)
		w.text = strconv.AppendFloat(w.text, value, 'f', -1, 64)
	}
}

func (w *writer) flag(key string, value bool) {
	if value {
		w.key(inline, key)
		w.text = append(w.text, "true"...)
	}
}

func (w *writer) time(key string, value time.Time) {
	if !value.IsZero() {
		w.key(inline, key)
		w.text = append(value.AppendFormat(append(w.text, '"'), time.RFC3339Nano), '"')
	}
}
