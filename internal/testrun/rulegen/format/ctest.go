package format

import (
	"bytes"
	_ "embed"
	"fmt"
	"path/filepath"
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

var ctestTable = table{
	format:  "ctest",
	first:   "# The rules: name, group, cards (0 is all), MiB on each card, seconds.",
	last:    "gpuci_finish()",
	card:    linePattern(`gpuci_start\( (\d+) \)`),
	version: linePattern(`set\( GPUCI_RULES_VERSION (\d+) \)`),
	entry:   linePattern(`gpuci_rule\( ` + quotedName + ` (?P<group>\w+)\s+(?P<gpus>\d+)\s+(?P<memory>\d+)\s+(?P<seconds>[\d.]+) \)`),
	unquote: func(text string) (string, error) { return cmakeUnescaper.Replace(text), nil },
}

// CTest is a CMake include that gives tests RESOURCE_GROUPS, COST, a label and the wrapper's
// environment. It is the same on every machine: it reads the cards from a resource spec.
type CTest struct{}

// Render implements Format.
func (CTest) Render(set *rules.Set) ([]byte, error) {
	var out bytes.Buffer
	fmt.Fprintf(&out, "%s\n%s\nset(GPUCI_RULES_VERSION %d)\ngpuci_start(%d)\n",
		strings.ReplaceAll(ctestProgram, "\r", ""), ctestTable.first, set.Version, set.CardMemoryMiB)
	for _, name := range sortedNames(set) {
		if strings.ContainsRune(name, 0) {
			return nil, fmt.Errorf("CMake cannot hold the test name %q, which has a NUL", name)
		}
		rule := set.Tests[name]
		fmt.Fprintf(&out, "gpuci_rule(\"%s\" %s %d %d %s)\n",
			cmakeEscaper.Replace(name), rule.Group, rule.GPUs, rule.MemoryMiB, strconv.FormatFloat(rule.Seconds, 'f', -1, 64))
	}
	out.WriteString(ctestTable.last + "\n")
	return out.Bytes(), nil
}

// Decode implements Format.
func (CTest) Decode(path string, data []byte, _ *rules.Set) (*rules.Set, error) {
	return ctestTable.decode(path, data)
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
