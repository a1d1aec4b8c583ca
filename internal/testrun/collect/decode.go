package collect

import (
	"bytes"
	"encoding/json"
	"errors"

	"github.com/gpuci/gpuci/internal/document"
	"github.com/gpuci/gpuci/internal/testrun/profile"
	"github.com/gpuci/gpuci/internal/testrun/record"
)

// decode tells the kinds of file apart by their content.
func (m *Measurements) decode(name string, data []byte) error {
	if record.IsFileName(name) {
		return m.decodeRecord(name, data)
	}
	var keys map[string]json.RawMessage
	if err := document.Unmarshal(name, data, &keys); err != nil {
		return err
	}
	decode := profile.Decode
	switch {
	case isPaddleMap(keys):
		decode = profile.DecodePaddle
	case string(keys["kind"]) == `"results"`:
		return m.decodeResults(name, data)
	case keys["tests"] == nil:
		return m.decodeRecord(name, data)
	}
	p, err := decode(name, data)
	if err == nil {
		m.Profiles = append(m.Profiles, p)
	}
	return err
}

// isPaddleMap reports whether a file is Paddle's ut_mem_map.json, whose keys are the names of tests.
func isPaddleMap(keys map[string]json.RawMessage) bool {
	version, versioned := keys["version"]
	if versioned {
		return bytes.HasPrefix(version, []byte("{"))
	}
	return len(keys) > 2 || keys["tests"] == nil // else a profile that has lost its version
}

func (m *Measurements) decodeRecord(name string, data []byte) error {
	r, err := record.Decode(name, data)
	if err == nil {
		m.Records = append(m.Records, r)
	}
	return err
}

// decodeResults takes the records out of the runner's results.json.
func (m *Measurements) decodeResults(name string, data []byte) error {
	var results struct {
		Tests []struct {
			Records []json.RawMessage `json:"records"`
		} `json:"tests"`
	}
	if err := document.DecodeJSON(name, data, &results); err != nil {
		return err
	}
	for _, test := range results.Tests {
		for _, text := range test.Records {
			err := m.decodeRecord(name, text)
			if fault, ok := errors.AsType[*document.Error](err); ok {
				fault.Line += document.LineAt(data, int64(bytes.Index(data, text))) - 1
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}
