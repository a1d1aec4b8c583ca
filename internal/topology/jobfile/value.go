package jobfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/gpuci/gpuci/internal/document"
)

// value is a YAML node that knows its file and its key, for errors.
type value struct {
	*yaml.Node
	path, name string
}

var (
	yamlError = regexp.MustCompile(`^yaml: (?:line (\d+): )?`)
	// pasted is a line of a code fence, or a comment as JSON's dialects write it.
	pasted = regexp.MustCompile("(?m)^[ \t]*(?:```|// ).*")
	tabbed = regexp.MustCompile(`(?m)^ *\t`)
)

func readYAML(path string) (value, error) {
	name, text, err := read(smallFile, path)
	if err != nil {
		return value{}, err
	}
	return parseYAML(name, text)
}

func parseYAML(path string, text []byte) (value, error) {
	text = pasted.ReplaceAll(bytes.ReplaceAll(text, []byte("\u00a0"), []byte(" ")), nil)
	if trimmed := bytes.TrimSpace(text); bytes.HasPrefix(trimmed, []byte("{")) {
		text = jsonAsYAML(text)
	}
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	var first, second yaml.Node
	switch err, tab := decoder.Decode(&first), tabbed.FindIndex(text); {
	case errors.Is(err, io.EOF):
		return value{}, document.Errorf(path, 1, "the file is empty")
	case err != nil && tab != nil:
		return value{}, document.Errorf(path, document.LineAt(text, int64(tab[0])), "this line is indented with a tab, but YAML needs spaces")
	case err != nil:
		return value{}, syntaxError(path, err)
	}
	if err := decoder.Decode(&second); err != nil && !errors.Is(err, io.EOF) {
		return value{}, syntaxError(path, err)
	} else if err == nil && second.Content[0].ShortTag() != "!!null" {
		return value{}, document.Errorf(path, second.Line, "a second document starts here; give each job its own file")
	}
	return value{path: path}.child("the file", first.Content[0]), nil
}

// jsonEscape matches a surrogate pair whole, and otherwise one escaped character.
var jsonEscape = regexp.MustCompile(`(?i)\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|\\.`)

// jsonAsYAML replaces what JSON allows and YAML's reader does not: a tab anywhere,
// an escaped slash, and a character written as a surrogate pair.
func jsonAsYAML(text []byte) []byte {
	return jsonEscape.ReplaceAllFunc(bytes.ReplaceAll(text, []byte("\t"), []byte(" ")), func(escape []byte) []byte {
		var plain string
		if (len(escape) > 2 || escape[1] == '/') && json.Unmarshal([]byte(`"`+string(escape)+`"`), &plain) == nil {
			return []byte(plain)
		}
		return escape
	})
}

func syntaxError(path string, err error) error {
	line, message := 1, err.Error()
	if match := yamlError.FindStringSubmatch(message); match != nil {
		line, _ = strconv.Atoi(match[1])
		message = message[len(match[0]):]
	}
	return document.Errorf(path, max(line, 1), "malformed or truncated YAML or JSON: %s", message)
}

func (v value) child(name string, node *yaml.Node) value {
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	return value{Node: node, path: v.path, name: name}
}

func (v value) errorf(format string, args ...any) error {
	return document.Errorf(v.path, v.Line, format, args...)
}

func (v value) isScalar() bool { return v.Kind == yaml.ScalarNode }

// each visits the entries of a mapping, and refuses a repeated key.
func (v value) each(visit func(key, entry value) error) error {
	if v.Kind != yaml.MappingNode {
		return v.errorf("%s must be a mapping of keys to values", v.name)
	}
	seen := map[string]int{}
	for pair := range slices.Chunk(v.Content, 2) {
		key := v.child("a key", pair[0])
		if line, repeated := seen[key.Value]; repeated {
			return key.errorf("%s is repeated; it is first given on line %d", key.Value, line)
		}
		seen[key.Value] = key.Line
		if err := visit(key, v.child(key.Value, pair[1])); err != nil {
			return err
		}
	}
	return nil
}

// fields reads a mapping with fixed keys, and notes their lines. A key may be
// spelt as the flag is, with hyphens. A null is the same as no entry.
func (v value) fields(lines map[string]int, readers map[string]func(value) error) error {
	return v.each(func(key, entry value) error {
		name := strings.ReplaceAll(key.Value, "-", "_")
		read, known := readers[name]
		switch {
		case !known:
			return key.errorf("unknown key %q; the keys here are %s", key.Value, strings.Join(slices.Sorted(maps.Keys(readers)), ", "))
		case lines[name] != 0:
			return key.errorf("%s is repeated; it is first given on line %d", key.Value, lines[name])
		case entry.ShortTag() == "!!null" && entry.Value == "":
			return key.errorf("%s has no value: the file may be cut", key.Value)
		case entry.ShortTag() == "!!null":
			return nil
		}
		lines[name] = key.Line
		return read(entry)
	})
}

func into[T any](target *T, read func(value) (T, error)) func(value) error {
	return func(v value) (err error) {
		*target, err = read(v)
		return err
	}
}

// items returns a list's items, or else the value itself.
func (v value) items() []value {
	if v.Kind != yaml.SequenceNode {
		return []value{v}
	}
	items := make([]value, len(v.Content))
	for i, node := range v.Content {
		items[i] = v.child("an entry of "+v.name, node)
	}
	return items
}

func (v value) text() (string, error) {
	if !v.isScalar() {
		return "", v.errorf("%s must be a single value", v.name)
	}
	return strings.TrimSpace(v.Value), nil
}

// joined reads a list as the text with commas that may also stand for it.
func (v value) joined() (string, error) {
	var words []string
	for _, item := range v.items() {
		word, err := item.text()
		if err != nil {
			return "", err
		}
		words = append(words, word)
	}
	return strings.Join(words, ","), nil
}

func (v value) index() (int, error) { return v.atLeast(0) }

func (v value) count() (int, error) { return v.atLeast(1) }

func (v value) atLeast(least int) (int, error) {
	text, err := v.text()
	if err != nil {
		return 0, err
	}
	n, err := strconv.Atoi(strings.TrimSuffix(text, ".0"))
	if err != nil || n < least {
		return 0, v.errorf("%s is %.40q, but must be a whole number, %d or more", v.name, text, least)
	}
	return n, nil
}
