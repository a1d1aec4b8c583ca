// Package jobfile reads the files that describe a distributed job: the job file
// itself (YAML or JSON), saved link matrices, environment dumps and tables of
// expected local ranks. Every fault is a *document.Error with its line.
package jobfile

import (
	"errors"
	"path/filepath"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/gpuci/gpuci/internal/document"
	"github.com/gpuci/gpuci/internal/finding"
	"github.com/gpuci/gpuci/internal/topology/env"
	"github.com/gpuci/gpuci/internal/topology/placement"
	"github.com/gpuci/gpuci/internal/topology/ranks"
)

// File is a job as its file gives it. The zero File is an empty job.
type File struct {
	Config       ranks.Config
	Machines     []*placement.Machine
	NVLinkDomain int
	EnvFiles     []string
	PaddleMode   env.PaddleMode
	Ignore       []finding.Code // the findings to silence
	Expect       *Table         // nil if there is none

	path  string
	lines map[string]int // of the top-level keys
}

// Load reads a job file and the matrices that it names. Paths in it are
// relative to its folder.
func Load(path string) (*File, error) {
	root, err := readYAML(path)
	if err != nil {
		return nil, err
	}
	f := &File{path: root.path, lines: map[string]int{}}
	if err := checkVersion(root); err != nil {
		return nil, err
	}
	c := &f.Config
	err = root.fields(f.lines, map[string]func(value) error{
		"version":       func(value) error { return nil },
		"framework":     into(&c.Framework, value.text),
		"world":         into(&c.World, value.count),
		"sizes":         into(&c.Factors, value.sizes),
		"mode":          into(&c.Mode, value.text),
		"depth":         into(&c.Depth, value.count),
		"order":         into(&c.Order, value.joined),
		"machines":      into(&f.Machines, value.machines),
		"nvlink_domain": into(&f.NVLinkDomain, value.count),
		"env_files":     into(&f.EnvFiles, value.dumpPaths),
		"paddle_mode":   into(&f.PaddleMode, value.paddleMode),
		"ignore":        into(&f.Ignore, value.codes),
		"expect":        into(&f.Expect, value.tableOrPath),
	})
	if err != nil {
		return nil, err
	}
	return f, f.checkAxesHaveOrder(root)
}

// checkAxesHaveOrder refuses to take a DeviceMesh's axes from the order of a JSON
// object's keys, which programs that write JSON often sort.
func (f *File) checkAxesHaveOrder(root value) error {
	return root.each(func(key, sizes value) error {
		isJSON := root.Style == yaml.FlowStyle && key.Style == yaml.DoubleQuotedStyle
		if key.Value == "sizes" && isJSON && !sizes.isScalar() && f.Config.OrdersAxesAsSized() {
			return key.errorf(`a JSON object has no order, but a DeviceMesh's axes need one: add "order", or write the sizes as "dp=2,tp=4"`)
		}
		return nil
	})
}

// checkVersion comes first, since a newer file's other keys may be unknown.
func checkVersion(root value) error {
	return root.each(func(key, v value) error {
		if key.Value != "version" {
			return nil
		}
		version, err := v.count()
		if err == nil && version > document.Version {
			return v.errorf("format version %d is newer than this gpuci, which reads version %d: upgrade gpuci", version, document.Version)
		}
		return err
	})
}

// Locate gives an error of ranks.New the line of the key at fault.
func (f *File) Locate(err error) error {
	if fault, ok := errors.AsType[*ranks.Error](err); ok {
		return &document.Error{Path: f.path, Line: max(f.lines[fault.Field], 1), Err: err}
	}
	return err
}

func (v value) sizes() ([]ranks.Factor, error) {
	if v.isScalar() {
		factors, err := ranks.ParseSizes(v.Value)
		if err != nil {
			return nil, &document.Error{Path: v.path, Line: v.Line, Err: err}
		}
		return factors, nil
	}
	var factors []ranks.Factor
	err := v.each(func(axis, size value) error {
		n, err := size.count()
		if size.Value == strconv.Itoa(ranks.Inferred) {
			n, err = ranks.Inferred, nil
		}
		factors = append(factors, ranks.Factor{Axis: axis.Value, Size: n})
		return err
	})
	return factors, err
}

func (v value) paddleMode() (env.PaddleMode, error) {
	mode := env.PaddleMode(v.Value)
	if mode != env.Collective && mode != env.ParameterServer {
		return "", v.errorf("%s must be collective or ps", v.name)
	}
	return mode, nil
}

func (v value) codes() ([]finding.Code, error) {
	text, err := v.joined()
	if err != nil {
		return nil, err
	}
	codes, err := finding.ParseCodes(text)
	if err != nil {
		return nil, v.errorf("%s: %w", v.name, err)
	}
	return codes, nil
}

// file returns the path that the value names.
func (v value) file() (string, error) {
	name, err := v.text()
	if err != nil || filepath.IsAbs(name) {
		return name, err
	}
	return filepath.Join(filepath.Dir(v.path), name), nil
}

// dumpPaths reads one pattern, or a list of them.
func (v value) dumpPaths() ([]string, error) {
	var paths []string
	for _, item := range v.items() {
		path, err := item.file()
		if err != nil {
			return nil, err
		}
		if !strings.ContainsAny(item.Value, "*?[") {
			paths = append(paths, path)
			continue
		}
		if !filepath.IsAbs(item.Value) {
			path = filepath.Join(globLiteral.Replace(filepath.Dir(v.path)), item.Value)
		}
		matches, _ := filepath.Glob(path)
		if len(matches) == 0 {
			return nil, item.errorf("no file matches %s", item.Value)
		}
		paths = append(paths, matches...)
	}
	return paths, nil
}

// globLiteral keeps the job file's own folder from being read as a pattern.
var globLiteral = strings.NewReplacer("[", "[[]", "*", "[*]", "?", "[?]")
