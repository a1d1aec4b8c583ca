package document

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"time"
)

// Version is the format version of every JSON document that this release writes.
const Version = 1

// JSON is the format of a file that holds one JSON object.
var JSON = Format{CheckStart: checkJSONStart}

// checkJSONStart accepts the beginning of one object. That rules out logs, also those with an
// object on each line.
func checkJSONStart(start []byte) error {
	start = bytes.TrimSpace(start)
	decoder := json.NewDecoder(bytes.NewReader(start))
	err := decoder.Decode(new(json.RawMessage))
	switch {
	case len(start) == 0:
		return nil
	case start[0] != '{' || err == nil && decoder.InputOffset() < int64(len(start)):
		return errors.New("this is not a gpuci file, which holds one JSON object")
	}
	return nil
}

// ReadJSON reads a file as DecodeJSON does. It also returns the text, for LineOf.
func ReadJSON(path string, into any) ([]byte, error) {
	data, err := JSON.Read(path)
	if err != nil {
		return nil, err
	}
	return data, DecodeJSON(path, data, into)
}

// DecodeJSON fills into from a JSON object whose "version" this release knows. Unknown fields are
// ignored, so that later releases can add to a format.
func DecodeJSON(path string, data []byte, into any) error {
	var head struct {
		Version *int `json:"version"`
	}
	if err := Unmarshal(path, data, &head); err != nil {
		return err
	}
	switch {
	case head.Version == nil:
		return Errorf(path, 1, `"version" is missing: this is not a gpuci file`)
	case *head.Version > Version:
		return Errorf(path, LineOf(data, "version"),
			"format version %d is newer than this gpuci, which reads version %d: upgrade gpuci", *head.Version, Version)
	case *head.Version < 1:
		return Errorf(path, LineOf(data, "version"), "there is no format version %d", *head.Version)
	}
	return Unmarshal(path, data, into)
}

// Unmarshal is json.Unmarshal with errors that name the file and line. It checks no version.
func Unmarshal(path string, data []byte, into any) error {
	if len(bytes.TrimSpace(data)) == 0 {
		return Errorf(path, 1, "the file is empty")
	}
	err := json.Unmarshal(data, into)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return Errorf(path, LineAt(data, syntax.Offset-1), "malformed or truncated JSON: %w", err)
	}
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		subject := "the document"
		if mismatch.Field != "" {
			subject = fmt.Sprintf("%q", mismatch.Field)
		}
		return Errorf(path, LineAt(data, mismatch.Offset-1), "%s must be %s, not %s", subject, describe(mismatch.Type), mismatch.Value)
	}
	if stamp, ok := errors.AsType[*time.ParseError](err); ok {
		at := bytes.Index(data, []byte(`"`+stamp.Value+`"`))
		return Errorf(path, LineAt(data, int64(at)), "%q is not a time such as 2026-01-31T12:00:00Z", stamp.Value)
	}
	if err != nil {
		return &Error{Path: path, Err: err}
	}
	return nil
}

func describe(t reflect.Type) string {
	switch t.Kind() {
	case reflect.Struct, reflect.Map:
		return "an object"
	case reflect.Slice, reflect.Array:
		return "a list"
	case reflect.String:
		return "a string"
	case reflect.Bool:
		return "true or false"
	case reflect.Float32, reflect.Float64:
		return "a number"
	default:
		return "a whole number"
	}
}

// LineOf returns the line of a nested object key, such as ("tests", NAME, "group"). If only the
// first keys exist it returns the line of the last of them. It reads the text once, so call it for
// an error, not for every entry.
func LineOf(data []byte, keys ...string) int {
	decoder := json.NewDecoder(bytes.NewReader(data))
	var offset int64
	for _, key := range keys {
		if !seek(decoder, key) {
			break
		}
		offset = decoder.InputOffset()
	}
	return LineAt(data, offset)
}

// seek enters an object and stops after one of its keys.
func seek(decoder *json.Decoder, key string) bool {
	if token, err := decoder.Token(); err != nil || token != json.Delim('{') {
		return false
	}
	for decoder.More() {
		if token, err := decoder.Token(); err != nil || token == key {
			return err == nil
		}
		if decoder.Decode(new(json.RawMessage)) != nil {
			return false
		}
	}
	return false
}

// Marshal returns indented JSON with the keys of every object sorted, ending in a newline.
func Marshal(value any) ([]byte, error) {
	plain, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	// Structs are encoded in field order and maps in key order, so go through maps.
	decoder := json.NewDecoder(bytes.NewReader(plain))
	decoder.UseNumber()
	var generic any
	if err := decoder.Decode(&generic); err != nil {
		return nil, err
	}
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	err = encoder.Encode(generic)
	return out.Bytes(), err
}

// WriteJSON writes Marshal's output with WriteFile.
func WriteJSON(path string, value any) error {
	data, err := Marshal(value)
	if err != nil {
		return &Error{Path: path, Err: err}
	}
	return WriteFile(path, data)
}
