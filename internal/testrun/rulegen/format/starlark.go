package format

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/bazelbuild/buildtools/build"

	"github.com/gpuci/gpuci/internal/document"
	"github.com/gpuci/gpuci/internal/testrun/rules"
)

// The lines that mark a generated .bzl file's data, and the end of the file.
const (
	bazelDataStart = "GPU_RULES = {"
	bazelDataEnd   = "}"
	bazelFileEnd   = "# End of the GPU rules."
)

// decodeStarlark reads the GPU_RULES of a generated .bzl file. Its keys are those of the JSON rules,
// and any that this release does not know are ignored. The macro around it is not read.
func decodeStarlark(path string, data []byte) (*rules.Set, error) {
	source, err := starlarkData(path, data)
	if err != nil {
		return nil, err
	}
	file, err := build.ParseBzl(path, source)
	if syntax, ok := errors.AsType[build.ParseError](err); ok {
		return nil, document.Errorf(path, syntax.Pos.Line, "malformed or truncated rules: %s", syntax.Message)
	} else if err != nil {
		return nil, &document.Error{Path: path, Err: err}
	}
	set := rules.New()
	var faulty build.Expr
	for _, statement := range file.Stmt {
		if assignment, ok := statement.(*build.AssignExpr); ok && err == nil {
			faulty, err = eachMember(assignment.RHS, func(key string, value build.Expr) (build.Expr, error) {
				return decodeMember(set, key, value)
			})
		}
	}
	if err != nil {
		start, _ := faulty.Span()
		return nil, &document.Error{Path: path, Line: start.Line, Err: err}
	}
	if !bytes.Contains(data, []byte(bazelFileEnd)) {
		last := document.LineAt(data, int64(len(bytes.TrimRight(data, "\n"))))
		return nil, document.Errorf(path, last, "the file is truncated: its last line should be %q", bazelFileEnd)
	}
	return set, nil
}

// starlarkData returns the assignment to GPU_RULES, after blank lines that keep its line numbers.
func starlarkData(path string, data []byte) ([]byte, error) {
	var source []byte
	begun := false
	for line := range bytes.Lines(data) {
		text := bytes.TrimSpace(line)
		if begun = begun || string(text) == bazelDataStart; begun {
			source = append(source, text...)
		}
		if begun && string(text) == bazelDataEnd {
			break
		}
		if bytes.HasSuffix(line, []byte("\n")) {
			source = append(source, '\n')
		}
	}
	if !begun {
		return nil, document.Errorf(path, 1, "this is not a whole file of --format bazel")
	}
	return source, nil
}

// decodeMember reads one member of GPU_RULES. With an error it returns the expression at fault.
func decodeMember(set *rules.Set, key string, value build.Expr) (build.Expr, error) {
	switch key {
	case "card_memory_mib":
		return value, decodeValue(value, &set.CardMemoryMiB)
	case "version":
		var version int
		if err := decodeValue(value, &version); err != nil || version == document.Version {
			return value, err
		}
		return value, fmt.Errorf("format version %d is not one that this gpuci reads, which is version %d: upgrade gpuci", version, document.Version)
	case "tests":
		return eachMember(value, func(name string, value build.Expr) (build.Expr, error) {
			var rule rules.Rule
			err := decodeValue(value, &rule)
			if err == nil {
				err = rule.Check()
			}
			if err != nil {
				return value, fmt.Errorf("test %q: %w", name, err)
			}
			set.Tests[name] = rule
			return nil, nil
		})
	}
	return nil, nil
}

// eachMember visits the members of a dictionary until one is at fault.
func eachMember(expression build.Expr, visit func(key string, value build.Expr) (build.Expr, error)) (build.Expr, error) {
	dictionary, ok := expression.(*build.DictExpr)
	if !ok {
		return expression, errors.New("a dictionary was expected here")
	}
	seen := make(map[string]bool, len(dictionary.List))
	for _, member := range dictionary.List {
		key, ok := member.Key.(*build.StringExpr)
		if !ok {
			return member, errors.New("a key must be a string")
		}
		if seen[key.Value] {
			return member, fmt.Errorf("%q is listed twice", key.Value)
		}
		seen[key.Value] = true
		if faulty, err := visit(key.Value, member.Value); err != nil {
			return faulty, err
		}
	}
	return nil, nil
}

// decodeValue fills into from a literal, by way of JSON.
func decodeValue(expression build.Expr, into any) error {
	value, err := plainValue(expression)
	if err != nil {
		return err
	}
	text, err := json.Marshal(value)
	if err != nil {
		return errors.New("a value is neither a number nor a string")
	}
	return errors.Unwrap(document.Unmarshal("", text, into))
}

func plainValue(expression build.Expr) (any, error) {
	switch e := expression.(type) {
	case *build.StringExpr:
		return e.Value, nil
	case *build.LiteralExpr:
		return json.Number(e.Token), nil
	case *build.ListExpr:
		items := make([]any, len(e.List))
		for i, item := range e.List {
			var err error
			if items[i], err = plainValue(item); err != nil {
				return nil, err
			}
		}
		return items, nil
	case *build.DictExpr:
		members := map[string]any{}
		_, err := eachMember(e, func(key string, value build.Expr) (_ build.Expr, err error) {
			members[key], err = plainValue(value)
			return value, err
		})
		return members, err
	}
	return nil, fmt.Errorf("%.40s is not a plain value", build.FormatString(expression))
}
