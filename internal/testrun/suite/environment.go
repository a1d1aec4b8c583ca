package suite

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/gpuci/gpuci/internal/process"
)

// environment holds CTest's ENVIRONMENT and ENVIRONMENT_MODIFICATION.
type environment struct {
	set    []string // NAME=VALUE, or NAME alone to unset it.
	modify []string // NAME=OPERATION:VALUE, applied after set.
}

type variables map[string]string

func (e environment) apply(base []string) ([]string, error) {
	if len(e.set)+len(e.modify) == 0 {
		return base, nil
	}
	initial := variables{}
	for _, entry := range slices.Concat(base, e.set) {
		if name, value, ok := strings.Cut(entry, "="); ok {
			initial[process.VariableKey(name)] = value
		} else {
			delete(initial, process.VariableKey(name))
		}
	}
	vars := maps.Clone(initial)
	for _, entry := range e.modify {
		if !vars.modify(entry, initial) {
			return nil, fmt.Errorf("ENVIRONMENT_MODIFICATION %q is not NAME=OPERATION:VALUE with a known operation", entry)
		}
	}
	env := make([]string, 0, len(vars))
	for _, name := range slices.Sorted(maps.Keys(vars)) {
		env = append(env, name+"="+vars[name])
	}
	return env, nil
}

// modify applies one operation, and reports whether it is well formed.
func (v variables) modify(entry string, initial variables) bool {
	name, change, _ := strings.Cut(entry, "=")
	name = process.VariableKey(name)
	operation, value, ok := strings.Cut(change, ":")
	if !ok {
		return false
	}
	switch operation {
	case "set":
		v[name] = value
	case "unset":
		delete(v, name)
	case "reset":
		delete(v, name)
		if old, wasSet := initial[name]; wasSet {
			v[name] = old
		}
	default:
		return v.extend(name, operation, value)
	}
	return true
}

var listSeparators = map[string]string{"string": "", "path_list": string(os.PathListSeparator), "cmake_list": ";"}

func (v variables) extend(name, operation, value string) bool {
	kind, appends := strings.CutSuffix(operation, "_append")
	prepends := false
	if !appends {
		kind, prepends = strings.CutSuffix(operation, "_prepend")
	}
	separator, known := listSeparators[kind]
	if v[name] == "" {
		separator = ""
	}
	switch {
	case known && appends:
		v[name] += separator + value
	case known && prepends:
		v[name] = value + separator + v[name]
	default:
		return false
	}
	return true
}
