package profile

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/gpuci/gpuci/internal/document"
	"github.com/gpuci/gpuci/internal/testrun/rules"
)

// MaxTests is the most tests that a profile may hold.
const MaxTests = 250_000

// Load reads a profile. Its errors name the file and line.
func Load(path string) (*Profile, error) {
	data, err := document.ReadText(path)
	if err != nil {
		return nil, err
	}
	return Decode(path, data)
}

// Decode is Load for text that has been read; path is for errors.
func Decode(path string, data []byte) (*Profile, error) {
	if err := checkNames(path, data); err != nil {
		return nil, err
	}
	p := &Profile{Kind: kind}
	if err := document.DecodeJSON(path, data, p); err != nil {
		return nil, err
	}
	if p.Kind != kind {
		return nil, document.Errorf(path, document.LineOf(data, "kind"), "this is a %s file, not a profile", p.Kind)
	}
	if p.Tests == nil {
		return nil, document.Errorf(path, 1, `"tests" is missing: this is not a profile`)
	}
	for _, name := range p.Names() {
		if key, err := p.Tests[name].check(); err != nil {
			return nil, document.Errorf(path, document.LineOf(data, "tests", name, key), "test %q: %q %w", name, key, err)
		}
	}
	return p, nil
}

// check returns the first impossible figure, with its key.
func (t Test) check() (key string, err error) {
	if key, err := t.asRun().check(); err != nil {
		return key, err
	}
	if t.CardMemoryMiB < 0 || t.CardMemoryMiB > rules.MaxMemoryMiB {
		return "card_memory_mib", fmt.Errorf("must be from 0 to %d", rules.MaxMemoryMiB)
	}
	if t.MinGPUs < 0 || t.MinGPUs > rules.MaxGPUs {
		return "min_gpus", fmt.Errorf("must be from 0 to %d", rules.MaxGPUs)
	}
	for _, run := range t.Runs {
		if key, err := run.check(); err != nil {
			return "runs", fmt.Errorf("holds a run whose %q %w", key, err)
		}
	}
	return "", nil
}

func (r Run) check() (key string, err error) {
	const maxPeakMiB = rules.MaxMemoryMiB / 16 // leaves room for any headroom
	switch {
	case r.PeakMiB != nil && (*r.PeakMiB < 0 || *r.PeakMiB > maxPeakMiB):
		return "peak_memory_mib", fmt.Errorf("must be from 0 to %d; leave it out if it is unknown", maxPeakMiB)
	case r.GPUs < 0 || r.GPUs > rules.MaxGPUs:
		return "gpus", fmt.Errorf("must be from 0 to %d", rules.MaxGPUs)
	case r.Seconds < 0 || r.Seconds > rules.MaxSeconds:
		return "seconds", fmt.Errorf("must be from 0 to %d", rules.MaxSeconds)
	case r.CPUSeconds < 0:
		return "cpu_seconds", errors.New("is negative")
	case r.HostMemoryMiB < 0 || r.HostMemoryMiB > rules.MaxMemoryMiB:
		return "host_memory_mib", fmt.Errorf("must be from 0 to %d", rules.MaxMemoryMiB)
	case r.Utilization != nil && (r.Utilization.GPUMean < 0 || r.Utilization.GPUMean > 100):
		return "utilization", errors.New("must hold percentages from 0 to 100")
	}
	return "", nil
}

// Save writes the profile atomically.
func (p *Profile) Save(path string) error {
	if len(p.Tests) > MaxTests {
		return tooManyTests(path, 0)
	}
	// A record may hold a figure that a profile may not.
	for name, test := range p.Tests {
		if key, err := test.check(); err != nil {
			return document.Errorf(path, 0, "not written, because test %q has an impossible figure: %q %w", name, key, err)
		}
	}
	data, err := p.Marshal()
	if err != nil {
		return &document.Error{Path: path, Err: err}
	}
	if len(data) > document.MaxBytes {
		return document.Errorf(path, 0, "the profile would be too large to read back: split the suite")
	}
	return document.WriteFile(path, data)
}

// Marshal returns JSON with sorted keys. Each run takes one line, which keeps diffs short.
func (p *Profile) Marshal() ([]byte, error) {
	var out bytes.Buffer
	fmt.Fprintf(&out, "{\n  \"kind\": %q,\n  \"tests\": {", kind)
	for i, name := range p.Names() {
		entry, err := document.Marshal(map[string]Test{name: p.Tests[name]})
		if err != nil {
			return nil, err
		}
		if i > 0 {
			out.WriteByte(',')
		}
		writeEntry(&out, entry[len("{\n"):len(entry)-len("\n}\n")])
	}
	fmt.Fprintf(&out, "\n  },\n  \"version\": %d\n}\n", document.Version)
	return out.Bytes(), nil
}

// writeEntry indents an entry by one more level, and joins the lines of each of its runs.
func writeEntry(out *bytes.Buffer, entry []byte) {
	const runIndent = 6
	for line := range bytes.SplitSeq(entry, []byte("\n")) {
		text := bytes.TrimLeft(line, " ")
		indent := len(line) - len(text)
		if indent < runIndent || indent == runIndent && text[0] != '}' {
			out.WriteString("\n  ")
			out.Write(line)
			continue
		}
		if bytes.HasSuffix(out.Bytes(), []byte(",")) {
			out.WriteByte(' ')
		}
		out.Write(text)
	}
}
