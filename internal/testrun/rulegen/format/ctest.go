package format

import (
	"bytes"
	_ "embed"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/gpuci/gpuci/internal/document"
	"github.com/gpuci/gpuci/internal/testrun/rules"
)

//go:embed ctest.cmake
var ctestProgram string

var (
	cmakeEscaper   = strings.NewReplacer(`\`, `\\`, `"`, `\"`, `$`, `\$`, "\n", `\n`, "\r", `\r`, "\t", `\t`)
	cmakeUnescaper = strings.NewReplacer(`\\`, `\`, `\"`, `"`, `\$`, `$`, `\n`, "\n", `\r`, "\r", `\t`, "\t")
)

// The lines around the rules in a generated include. The program before them is not read back.
const (
	ctestDataStart = "# The rules: name, group, cards (0 is all), MiB on each card, seconds."
	ctestDataEnd   = "gpuci_finish()"
)

var (
	ctestCard    = regexp.MustCompile(`^gpuci_start\(\s*(\d+)\s*\)$`)
	ctestVersion = regexp.MustCompile(`^set\(\s*GPUCI_RULES_VERSION\s*(\d+)\s*\)$`)
	ctestRule    = regexp.MustCompile(`^gpuci_rule\(\s*"((?:[^"\\]|\\.)*)"\s*(\w+)\s+(\d+)\s+(\d+)\s+([\d.]+)\s*\)$`)
)

// CTest is a CMake include that gives tests RESOURCE_GROUPS, COST, a label and the wrapper's
// environment. It is the same on every machine: it reads the cards from a resource spec.
type CTest struct{}

// Render implements Format.
func (CTest) Render(set *rules.Set) ([]byte, error) {
	var out bytes.Buffer
	fmt.Fprintf(&out, "%s\n%s\nset(GPUCI_RULES_VERSION %d)\ngpuci_start(%d)\n",
		strings.ReplaceAll(ctestProgram, "\r", ""), ctestDataStart, set.Version, set.CardMemoryMiB)
	for _, name := range sortedNames(set) {
		if strings.ContainsRune(name, 0) {
			return nil, fmt.Errorf("CMake cannot hold the test name %q, which has a NUL", name)
		}
		rule := set.Tests[name]
		fmt.Fprintf(&out, "gpuci_rule(\"%s\" %s %d %d %s)\n",
			cmakeEscaper.Replace(name), rule.Group, rule.GPUs, rule.MemoryMiB, strconv.FormatFloat(rule.Seconds, 'f', -1, 64))
	}
	out.WriteString(ctestDataEnd + "\n")
	return out.Bytes(), nil
}

// Decode implements Format.
func (CTest) Decode(path string, data []byte, _ *rules.Set) (*rules.Set, error) {
	set := rules.New()
	begun, number := false, 0
	for line := range strings.Lines(string(data)) {
		line, number = strings.TrimSpace(line), number+1
		switch {
		case !begun:
			begun = line == ctestDataStart
		case line == ctestDataEnd:
			return set, nil
		case line != "" && line[0] != '#':
			if err := decodeCTestLine(line, set); err != nil {
				return nil, &document.Error{Path: path, Line: number, Err: err}
			}
		}
	}
	if begun {
		return nil, document.Errorf(path, number, "the file is truncated: its last line should be %q", ctestDataEnd)
	}
	return nil, document.Errorf(path, 1, "this is not a whole file of --format ctest")
}

func decodeCTestLine(line string, set *rules.Set) (err error) {
	if fields := ctestCard.FindStringSubmatch(line); fields != nil {
		set.CardMemoryMiB, err = strconv.ParseInt(fields[1], 10, 64)
		return err
	}
	if fields := ctestVersion.FindStringSubmatch(line); fields != nil {
		if fields[1] != strconv.Itoa(document.Version) {
			return fmt.Errorf("format version %s is not one that this gpuci reads, which is version %d: upgrade gpuci", fields[1], document.Version)
		}
		return nil
	}
	fields := ctestRule.FindStringSubmatch(line)
	if fields == nil {
		return fmt.Errorf("malformed or truncated rule: %.80s", line)
	}
	name := cmakeUnescaper.Replace(fields[1])
	if _, listed := set.Tests[name]; listed {
		return fmt.Errorf("test %q is listed twice", name)
	}
	gpus, gpusErr := strconv.Atoi(fields[3])
	memory, memoryErr := strconv.ParseInt(fields[4], 10, 64)
	seconds, secondsErr := strconv.ParseFloat(fields[5], 64)
	rule := rules.Rule{Group: rules.Group(fields[2]), GPUs: gpus, MemoryMiB: memory, Seconds: seconds}
	if err := errors.Join(gpusErr, memoryErr, secondsErr, rule.Check()); err != nil {
		return fmt.Errorf("test %q: %w", name, err)
	}
	set.Tests[name] = rule
	return nil
}

// ResourceSpecPath returns where the include at path looks for its resource spec.
func ResourceSpecPath(path string) string {
	return strings.TrimSuffix(path, filepath.Ext(path)) + ".resources.json"
}

// ResourceSpec returns CTest's resource spec for cards of the given sizes, of which there is at
// least one. An id is a card's position among the job's cards, and a slot is a MiB. Every card has
// the slots of the smallest, because CTest has no other way to ask for a whole one.
func ResourceSpec(cardsMiB []int64) ([]byte, error) {
	type object = map[string]any
	cards := make([]object, len(cardsMiB))
	for i := range cards {
		cards[i] = object{"id": strconv.Itoa(i), "slots": slices.Min(cardsMiB)}
	}
	return document.Marshal(object{"version": object{"major": 1, "minor": 0}, "local": []object{{"gpus": cards}}})
}
